#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using namespace testing;

TEST_CASE("check tells a good policy, a mistake and an unreadable file apart") {
  const Scratch scratch;
  scratch.Write("good.cordon", R"(param a; policy p extends std.base { mounts { read "${a}" } })");
  scratch.Write("dir/bad.cordon", "policy p {\n  mount { }\n}\n");
  const ProcessOptions here{.cwd = scratch.path()};

  const ProcessResult good = RunCordon({"check", "good.cordon"}, here);
  CHECK(good.status == 0);
  CHECK((good.out + good.err).empty());

  const ProcessResult bad = RunCordon({"check", "dir/bad.cordon", "good.cordon"}, here);
  CHECK(bad.status == 1);
  CHECK(bad.err ==
        "dir/bad.cordon:2:3: error: unknown statement 'mount' in a policy; did you mean 'mounts'?\n"
        "  mount { }\n"
        "  ^~~~~\n");

  const ProcessResult absent = RunCordon({"check", "absent.cordon", "dir/bad.cordon"}, here);
  CHECK(absent.status == 2);
  CHECK_THAT(absent.err, Has("'absent.cordon'") && Has("dir/bad.cordon:2:3"));
  CHECK(RunCordon({"check", "good.cordon", "--set", "b=1"}, here).status == 2);
}

TEST_CASE("check --format json prints one object") {
  const Scratch scratch;
  scratch.Write("p.cordon", "policy p { syscalls { allow opnat } }");
  const ProcessResult result =
      RunCordon({"check", "p.cordon", "--format", "json"}, {.cwd = scratch.path()});
  CHECK(result.status == 1);
  CHECK(result.err.empty());
  CHECK(result.out ==
        R"({"ok":false,"diagnostics":[{"file":"p.cordon","line":1,"column":29,"severity":"error",)"
        R"("code":"unknown-syscall","message":"unknown syscall 'opnat'; did you mean 'openat'?",)"
        R"("suggestion":"openat"}]})"
        "\n");
}

// One warning after a character of two bytes, in a file whose name needs escaping.
ProcessResult CheckOddFile(const std::vector<std::string>& more) {
  const Scratch scratch;
  scratch.Write("a b,%.cordon", R"(policy p { mounts { read "/é"; socket "/[%]/docker.sock" } })");
  std::vector<std::string> arguments = {"check", "./a b,%.cordon"};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return RunCordon(arguments, {.cwd = scratch.path()});
}

TEST_CASE("check --format github prints annotations, and --strict fails on a warning") {
  const ProcessResult result = CheckOddFile({"--format", "github"});
  CHECK(result.status == 0);
  CHECK(
      result.out ==
      "::warning file=a b%2C%25.cordon,line=1,col=39,endColumn=39,title=engine-socket::this shows "
      "the socket '/[%25]/docker.sock', whose service can run anything on the host\n");
  CHECK(CheckOddFile({"--strict"}).status == 1);
}

TEST_CASE("check --format sarif is valid against the schema") {
  const std::string log = CheckOddFile({"--format", "sarif", "absent.cordon",
                                        SourcePath("testdata/policies/lints.cordon")})
                              .out;
  CHECK_THAT(log, Has(R"("uri":"a%20b%2C%25.cordon"},"region":{"startLine":1,"startColumn":39,)") &&
                      Has(R"("executionSuccessful":false)") && Has(R"("ruleId":"twin-syscall")"));
  const std::optional<std::string> schema = CorpusPath("schemas/sarif-schema-2.1.0.json");
  if (!schema) CORDON_SKIP("CORDON_CORPUS is not set");
  if (Run({"sh", "-c", "python3 -c 'import jsonschema'"}).status != 0) {
    CORDON_SKIP("Python's jsonschema is not installed");
  }
  const auto validate = [&](const std::string& text) {
    return Run({"python3", "-c",
                "import json, jsonschema, sys\n"
                "jsonschema.validate(json.load(sys.stdin), json.load(open(sys.argv[1])))",
                *schema},
               {.input = text});
  };
  CHECK(validate(log).err.empty());
  CHECK(validate(R"({"version":"2.1.0","runs":[{}]})").status == 1);
}

}  // namespace
}  // namespace cordon
