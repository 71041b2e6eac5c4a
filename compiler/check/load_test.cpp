// Files, bundles, --set, encodings and limits.
#include "compiler/check/load.h"

#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "compiler/policy/policy_json.h"
#include "support/sha256.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using namespace testing;

Policy Accepted(const std::string& path, const LoadOptions& options = {}) {
  const LoadedPolicy loaded = Must(LoadPolicy(path, options));
  INFO(loaded.diagnostics);
  REQUIRE(loaded.policy);
  return *loaded.policy;
}

std::string Refusal(const std::string& text, const LoadOptions& options = {}) {
  const LoadedPolicy loaded = LoadPolicyText("p.cordon", text, options);
  CHECK_FALSE(loaded.policy);
  return loaded.diagnostics;
}

std::string Repeat(const std::string& text, size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

// The main file's path.
std::string WriteProject(const Scratch& scratch) {
  scratch.Write("shared.cordon",
                R"(param fixed = "/f"; policy shared { mounts { read "${fixed}" } })");
  scratch.Write("app/std/base.cordon",
                R"(use "../../shared.cordon"; policy own extends shared {})");
  return scratch.Write("app/main.cordon", R"(use "std/base.cordon"; use "../shared.cordon"
      param data
      policy app extends own, shared, std.base { mounts { write "${data}" at "/data" } })");
}

std::string WriteBundle(const Scratch& scratch, const std::string& json) {
  scratch.Write("bundle/policy.json", json);
  scratch.Write("bundle/manifest.json",
                R"({"files": {"policy.json": ")" + Sha256Hex(json) + "\"}}");
  return scratch / "bundle";
}

TEST_CASE("a policy is the same wherever its files lie") {
  const Scratch here;
  const Scratch there;
  const LoadOptions options{.set = {"data=/d"}};
  const LoadedPolicy loaded = Must(LoadPolicy(WriteProject(here), options));
  REQUIRE(loaded.policy);
  CHECK(PolicyJson(*loaded.policy) == PolicyJson(Accepted(WriteProject(there), options)));
  std::vector<std::string> names;
  for (const SourceFile& source : loaded.policy->sources) names.push_back(source.name);
  CHECK(names == std::vector<std::string>{"main.cordon", "./std/base.cordon", "../shared.cordon",
                                          "std/base.cordon"});
  REQUIRE(loaded.host_files.size() == 3);
  CHECK(loaded.host_files[0] == here / "app/main.cordon");
  CHECK(std::filesystem::equivalent(loaded.host_files[2], here / "shared.cordon"));
}

TEST_CASE("a file sees its own params, and the policies of the files that it uses") {
  const Scratch scratch;
  scratch.Write("lib.cordon", R"(policy lib extends top { env { set A = "${p}" } })");
  const std::string main =
      scratch.Write("main.cordon", R"(use "lib.cordon"; param p = "1"; policy top {})");
  const std::string diagnostics = Must(LoadPolicy(main, {})).diagnostics;
  CHECK_THAT(diagnostics, Has(scratch / "lib.cordon:1:20: error: unknown policy 'top'"));
  CHECK_THAT(diagnostics, Has("unknown param 'p'"));
}

TEST_CASE("a file that is used under two names counts once, and a circle is refused") {
  const Scratch scratch;
  scratch.Write("d/lib.cordon", R"(policy lib { mounts { read "/a" } })");
  const std::string main = scratch.Write(
      "d/main.cordon", R"(use "lib.cordon"; use "../d/lib.cordon"; policy p extends lib {})");
  CHECK(Accepted(main).mounts.size() == 1);
  scratch.Write("d/lib.cordon", R"(use "main.cordon"; policy lib {})");
  CHECK_THAT(Must(LoadPolicy(main, {})).diagnostics,
             Has("'main.cordon' uses 'lib.cordon' uses 'main.cordon'"));
}

TEST_CASE("a path that is not a policy is an error") {
  const Scratch scratch;
  CHECK_THAT(ErrorText(LoadPolicy(scratch / "absent.cordon", {})), Has("No such file"));
  CHECK_THAT(ErrorText(LoadPolicy(scratch.path(), {})), Has("no manifest.json"));
  CHECK_THAT(ErrorText(LoadPolicy("/dev/zero", {})), Has("limit"));
  REQUIRE(::mkfifo((scratch / "pipe.cordon").c_str(), 0600) == 0);
  CHECK_THAT(Must(LoadPolicy(scratch.Write("p.cordon", "use \"pipe.cordon\""), {})).diagnostics,
             Has("not a regular file"));
}

TEST_CASE("a wrong --set is named") {
  const std::string text = R"(param dir = "/a"; policy p { mounts { read "${dir}/b" } })";
  CHECK_THAT(Refusal(text, {.set = {"dri=/b"}}), Has("unknown param 'dri'; did you mean 'dir'?"));
  CHECK_THAT(Refusal(text, {.set = {"dir"}}), Has("NAME=VALUE"));
  CHECK_THAT(Refusal(text, {.set = {"dir=/b", "dir=/c"}}), Has("two different values"));
  CHECK_THAT(Refusal(text, {.set = {"dir=/\xff"}}), Has("not UTF-8"));
  CHECK_THAT(Refusal(text, {.set = {"dir="}}), Has("param 'dir' is empty"));
}

TEST_CASE("a param must resolve strictly beneath its folder") {
  const Scratch scratch;
  scratch.Write("tenants/a/file", "");
  scratch.Write("other/file", "");
  std::filesystem::create_directory_symlink("../other", scratch / "tenants/link");
  const std::string text = "param s under \"" + scratch / "tenants" + "\"; policy p {}";
  const auto accepts = [&](const std::string& value, bool later) {
    return LoadPolicyText("p.cordon", text,
                          {.set = {"s=" + scratch / value}, .keep_required_params = later})
        .policy.has_value();
  };
  for (const bool later : {false, true}) {
    CHECK(accepts("tenants/a", later));
    CHECK(accepts("tenants/new/", later));
    for (const char* const value : {"tenants", "tenants/", "tenants/a/..", "tenants/../other",
                                    "tenants2/a", "tenants/x/../"}) {
      CAPTURE(value, later);
      CHECK_FALSE(accepts(value, later));
    }
  }
  CHECK_FALSE(accepts("tenants/link", false));
  CHECK_FALSE(accepts("tenants/absent/../link", false));
  CHECK(LoadPolicyText("p.cordon", R"(param s = "a" under "."; policy p {})",
                       {.keep_required_params = true})
            .policy);
}

TEST_CASE("a bundle stands without its files, and takes only params that were left required") {
  const Scratch scratch;
  std::string bundle;
  std::string direct;
  {
    const Scratch project;
    const std::string main = WriteProject(project);
    bundle = WriteBundle(
        scratch, PolicyJson(Accepted(main, {.set = {"fixed=/g"}, .keep_required_params = true})));
    direct = PolicyJson(Accepted(main, {.set = {"fixed=/g", "data=/d"}}));
  }
  CHECK(PolicyJson(Accepted(bundle, {.set = {"data=/d"}})) == direct);
  CHECK_THAT(Must(LoadPolicy(bundle, {})).diagnostics, Has("--set data=VALUE"));
  CHECK_THAT(ErrorText(LoadPolicy(bundle, {.set = {"fixed=/"}})), Has("was fixed"));
  CHECK_THAT(ErrorText(LoadPolicy(bundle, {.name = "own"})), Has("compiled from the policy 'app'"));
}

TEST_CASE("a bundle brings its own standard library") {
  const Scratch scratch;
  Policy policy = Accepted(scratch.Write("p.cordon", "policy p extends std.base {}"));
  policy.sources.at(1).text = "policy std.base { syscalls { allow getpid } }";
  CHECK(Accepted(WriteBundle(scratch, PolicyJson(policy))).syscalls.rules.size() == 1);
}

TEST_CASE("a damaged bundle is refused") {
  const Scratch scratch;
  const auto refusal = [&](const std::string& json) {
    return ErrorText(LoadPolicy(WriteBundle(scratch, json), {}));
  };
  CHECK_THAT(refusal("{"), Has("not JSON"));
  CHECK_THAT(refusal(Repeat("[", 100'000)), Has("not JSON"));
  CHECK_THAT(refusal(R"({"format": "cordon-policy", "version": 1})"), Has("field is missing"));
  CHECK_THAT(refusal(R"({"format": "cordon-policy", "version": 2})"), Has("format 2"));
  scratch.Write("bundle/policy.json", "{}");
  CHECK_THAT(ErrorText(LoadPolicy(scratch / "bundle", {})), Has("digest"));
}

TEST_CASE("how a file was saved does not change the policy") {
  const auto json = [](const std::string& bytes) {
    const LoadedPolicy loaded = LoadPolicyText("p.cordon", bytes);
    return loaded.policy ? PolicyJson(*loaded.policy) : loaded.diagnostics;
  };
  const auto lines = [](const std::string& end) {
    return "# note" + end + "policy p {" + end + "env { pass A }" + end + "}";
  };
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  for (const char c : lines("\r\n")) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  const std::string plain = json(lines("\n"));
  REQUIRE_THAT(plain, Has("p.cordon:3"));
  for (const std::string& bytes :
       {lines("\r\n"), lines("\r"), "\xef\xbb\xbf" + lines("\n"), little, big}) {
    CHECK(json(bytes) == plain);
  }
  CHECK_THAT(json(little.substr(2)), Has("save the file as UTF-8"));
  CHECK_THAT(json(std::string("param a = \"x") + '\0' + "\""), Has("NUL"));
}

TEST_CASE("a diagnostic shows its line, with a caret and no escape sequence") {
  CHECK(Refusal("policy p {\n\tenv { set A = \"é\" }; isolation nmespace\n}") ==
        "p.cordon:2:34: error: unknown isolation level 'nmespace'; did you mean 'namespace'?\n"
        "  env { set A = \"é\" }; isolation nmespace\n"
        "                                 ^~~~~~~~\n");
  CHECK_THAT(Refusal("# \x1b[2J"), Has("# \\x1b[2J") && !Has("\x1b"));
  CHECK(Refusal(Repeat(" ", 50'000) + Repeat("x", 50'000)).size() < 1500);
}

TEST_CASE("input past a limit is refused by name") {
  const auto syscalls = [](const std::string& rules) {
    return "policy p { syscalls { " + rules + " } }";
  };
  std::string policies;
  std::string params;
  std::string mistakes;
  for (int i = 0; i < 300; ++i) {
    policies += "policy p" + std::to_string(i) + " {}\n";
    params += "param p" + std::to_string(i) + "\n";
    mistakes += "allow no" + std::to_string(i) + "\n";
  }
  std::string heirs = "policy p { env { pass " + Repeat("A,", 2000) + "A } }\n";
  for (int i = 0; i < 200; ++i) heirs += "policy p" + std::to_string(i) + " extends p {}\n";
  CHECK_THAT(Refusal(heirs, {.whole_file = true}), Has("inherit too many rules"));
  CHECK_THAT(Refusal(policies), Has("too many policies"));
  CHECK_THAT(Refusal(params), Has("too many params"));
  CHECK_THAT(Refusal(syscalls(mistakes)), Has("200 more are not shown"));
  CHECK_THAT(Refusal(Repeat("#", 2 << 20)), Has("1 MiB"));
  CHECK_THAT(Refusal(syscalls("allow read if " + Repeat("(", 1000))), Has("nested too deeply"));
  CHECK_THAT(Refusal("policy p { vm " + Repeat("{", 1000)), Has("nested too deeply"));
  CHECK_THAT(Refusal(syscalls(Repeat("allow @file-io\n", 1000))), Has("too many syscall rules"));
  CHECK_THAT(Refusal("policy p { workdir \"/" + Repeat("a", 5000) + "\" }"), Has("too long"));
  CHECK_THAT(Refusal("param a = \"" + Repeat("a", 50'000) + "\"; policy p { env { " +
                     Repeat("set A = \"${a}\";", 200) + " } }"),
             Has("8 MiB"));
}

TEST_CASE("a damaged policy is accepted or explained, and never crashes") {
  const std::string whole = Read(SourcePath("testdata/policies/whole_language.cordon"));
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    std::string text = whole;
    const std::string piece = text.substr(random() % text.size(), random() % 12);
    text.replace(random() % text.size(), random() % 12, piece);
    if (round % 4 == 0) text.resize(random() % text.size());
    CAPTURE(text);
    const LoadedPolicy loaded = LoadPolicyText("p.cordon", text, {.keep_required_params = true});
    CHECK(loaded.policy.has_value() != (loaded.diagnostics.find("error: ") != std::string::npos));
  }
}

}  // namespace
}  // namespace cordon
