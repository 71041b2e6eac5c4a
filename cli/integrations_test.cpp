// The review that CI runs, and the GitHub Action and workflows.
#include <cstdlib>

#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using testing::Has;
using testing::ProcessResult;
using testing::Read;
using testing::SourcePath;
using Variables = std::map<std::string, std::string>;

std::string Reading(const std::string& name, const std::string& path) {
  return "policy " + name + " { mounts { read \"" + path + "\" } }\n";
}

// A repository, and a shell in it with `cordon` on its PATH.
class Checkout {
 public:
  Checkout() { REQUIRE(Shell("git init -q").status == 0); }

  void Write(const std::string& name, const std::string& text) const {
    scratch_.Write("repo/" + name, text);
  }

  void Commit() const { REQUIRE(Shell("git add -A; git commit -qm change").status == 0); }

  ProcessResult Shell(const std::string& script, Variables variables = {}) const {
    variables.insert({{"PATH", testing::BuiltPath("") + ":" + std::getenv("PATH")},
                      {"HOME", scratch_.path()},
                      {"CORDON", SourcePath("")},
                      {"GITHUB_ACTIONS", ""}});
    ProcessResult result = testing::Run({"sh", "-ec", "mkdir -p repo; cd repo; " + script},
                                        {.cwd = scratch_.path(), .env = std::move(variables)});
    UNSCOPED_INFO(result.out << result.err);
    return result;
  }

  ProcessResult Review(Variables variables) const {
    variables.insert({{"POLICY_BASE", "HEAD~"}, {"POLICY_REPORTS", "../reports"}});
    return Shell("\"$CORDON/integrations/review-policies\"", std::move(variables));
  }

  std::string Beside(const std::string& name) const { return Read(scratch_ / name); }

 private:
  testing::Scratch scratch_;
  std::string config_ = scratch_.Write(".gitconfig", "[user]\nname = a\nemail = a@example.com\n");
};

TEST_CASE("a review shows what a change grants, and fails on it only if asked to") {
  const Checkout checkout;
  const std::string name = "-a $(touch x) é.cordon";
  checkout.Write(name, Reading("a", "/srv/one"));
  checkout.Commit();
  checkout.Write(name, "# Only a comment.\n" + Reading("a", "/srv/one"));
  checkout.Commit();
  CHECK(checkout.Review({{"POLICY_WIDER", "fail"}}).status == 0);

  checkout.Write(name, Reading("a", "/srv/two"));
  checkout.Write("new/b.cordon", Reading("b", "/srv/new") + "test \"t\" { deny read \"/x\" }\n");
  checkout.Commit();
  CHECK(checkout.Review({{"POLICY_WIDER", "fail"}}).status == 1);
  CHECK(checkout
            .Review({{"GITHUB_ACTIONS", "true"},
                     {"GITHUB_OUTPUT", "../output"},
                     {"GITHUB_STEP_SUMMARY", "../summary"}})
            .status == 0);
  CHECK(checkout.Beside("output") == "wider=true\n");
  CHECK_THAT(checkout.Beside("summary"), Has("/srv/two") && Has("/srv/new"));
  CHECK_THAT(checkout.Beside("reports/tests.xml"), Has("<testcase"));
  CHECK_THAT(checkout.Beside("reports/check.sarif"), Has("2.1.0"));

  for (const char* const input : {"POLICY_FILES", "POLICY_BASE", "POLICY_WITHIN", "POLICY_WIDER"}) {
    CHECK(checkout.Review({{input, "--output=x; touch x $(touch x)"}}).status == 2);
  }
  CHECK(checkout.Shell("git status --short").out.empty());
}

TEST_CASE("a review fails on an error, a failed test or an untidy file") {
  const Checkout checkout;
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"policy a { syscalls { allow opnat } }\n", "::error file="},
      {"policy a {}\ntest \"open\" { allow read \"/x\" }\n", "open"},
      {"policy  a {}\n", "not formatted"},
  }));
  checkout.Write("a.cordon", text);
  checkout.Commit();
  const ProcessResult result = checkout.Review({{"POLICY_BASE", ""},
                                                {"GITHUB_ACTIONS", "true"},
                                                {"GITHUB_OUTPUT", "../output"},
                                                {"GITHUB_STEP_SUMMARY", "../summary"}});
  CHECK(result.status == 1);
  CHECK_THAT(result.out, Has(message));
}

TEST_CASE("a change cannot raise the ceiling that it is judged by") {
  const Checkout checkout;
  const Variables within = {{"POLICY_WITHIN", "ceiling.cordon"}};
  checkout.Write("ceiling.cordon", Reading("ceiling", "/srv/one"));
  checkout.Write("a.cordon", Reading("a", "/srv/one"));
  checkout.Commit();
  checkout.Write("ceiling.cordon", Reading("ceiling", "/srv"));
  checkout.Write("a.cordon", Reading("a", "/srv/two"));
  checkout.Commit();
  const ProcessResult refused = checkout.Review(within);
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Has("a.cordon:1") && Has("/srv/two"));
  checkout.Write("later", "");
  checkout.Commit();
  CHECK(checkout.Review(within).status == 0);
}

TEST_CASE("actionlint accepts the action, its workflow and the release workflow") {
  if (!testing::IsOnPath("actionlint")) CORDON_SKIP("actionlint is not on PATH");
  const Checkout checkout;
  const std::string action = Read(SourcePath("action.yml"));
  checkout.Write("action/action.yml", action);
  const auto lint = [&](const std::string& edit) {
    return checkout.Shell(
        "mkdir -p .github/workflows; sed 's|example/cordon@main|./action|;" + edit +
        "' \"$CORDON/integrations/github-workflow.yml\" > .github/workflows/w.yml;"
        "actionlint");
  };
  checkout.Write(".github/workflows/release.yml",
                 Read(SourcePath(".github/workflows/release.yml")));
  CHECK(lint("").status == 0);
  CHECK_THAT(lint("s|within: |inside: |").out, Has("input \"inside\" is not defined"));

  // actionlint does not read an action's own steps, so they are given to it as a workflow's.
  CHECK(
      checkout
          .Shell(
              "{ echo 'on:\n workflow_call:\n  inputs:'; for i in files base within wider reports "
              "release-url release-sha256;"
              "do echo \"   $i: {type: string}\"; done; echo 'jobs:\n j:\n  runs-on: "
              "ubuntu-latest';"
              "sed -n '/^  steps:/,$p' action/action.yml; } > .github/workflows/w.yml; actionlint")
          .status == 0);
}

}  // namespace
}  // namespace cordon
