// A policy's text, and the policy.json of a bundle.
#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/compare.h"
#include "compiler/check/load.h"
#include "compiler/format/format.h"
#include "compiler/policy/policy_json.h"
#include "support/sha256.h"
#include "tools/fuzzers/emit.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

// No file of the host is read.
llvm::Expected<std::string> ReadUsed(const std::string& path) {
  if (path.ends_with("team.cordon"))
    return "param a = \"/a\"\npolicy team { mounts { read \"${a}\" } }";
  return MakeError("no such file");
}

LoadedPolicy Load(std::string_view text) {
  return LoadPolicyText("p.cordon", text,
                        {.keep_required_params = true,
                         .whole_file = true,
                         .with_tests = true,
                         .read_file = ReadUsed});
}

void CheckFindings(const LoadedPolicy& loaded) {
  CORDON_CHECK(!loaded.has_errors || !loaded.diagnostics.empty(), "a refusal says why");
  CORDON_CHECK(loaded.diagnostics.find('\x1b') == std::string::npos,
               "no escape sequence reaches the terminal");
}

void CheckSame(const cordon::Policy& a, const cordon::Policy& b, const char* claim) {
  CORDON_CHECK(llvm::none_of(ComparePolicies(a, b), [](const Difference& d) { return d.proved; }),
               claim);
}

bool RunPolicy(std::string_view bytes, const std::string& /*folder*/) {
  const LoadedPolicy loaded = Load(bytes);
  CheckFindings(loaded);
  const std::optional<std::string> tidy = FormatPolicy("p.cordon", bytes).text;
  CORDON_CHECK(tidy || loaded.has_errors, "what is accepted can be formatted");
  if (!tidy) return false;
  CORDON_CHECK(FormatPolicy("p.cordon", *tidy).text == tidy, "formatting is idempotent");
  if (!loaded.policy) return false;
  PolicyJson(*loaded.policy);
  const LoadedPolicy again = Load(*tidy);
  CORDON_CHECK(again.policy.has_value(), "what is accepted stays so when formatted");
  CheckSame(*loaded.policy, *again.policy, "formatting keeps the meaning");
  ComparePolicies({}, *loaded.policy);
  EmitEverywhere(*loaded.policy, bytes.size());
  return true;
}

llvm::Expected<LoadedPolicy> LoadBundle(std::string_view json, const std::string& folder) {
  Put(folder + "/policy.json", json);
  Put(folder + "/manifest.json", R"({"files":{"policy.json":")" + Sha256Hex(json) + "\"}}");
  return LoadPolicy(folder, {.keep_required_params = true});
}

bool RunBundle(std::string_view bytes, const std::string& folder) {
  llvm::Expected<LoadedPolicy> loaded = LoadBundle(bytes, folder);
  if (!loaded) return !llvm::errorToBool(loaded.takeError());
  CheckFindings(*loaded);
  if (!loaded->policy) return false;
  const LoadedPolicy again = llvm::cantFail(LoadBundle(PolicyJson(*loaded->policy), folder));
  CORDON_CHECK(again.policy.has_value(), "a bundle can be compiled again");
  CheckSame(*loaded->policy, *again.policy, "compiling a bundle again keeps its meaning");
  EmitEverywhere(*loaded->policy, bytes.size());
  return true;
}

constexpr const char* kSmallPolicies[] = {
    R"(use "team.cordon"; param w under "/a"; policy p extends team { mounts { write "${w}" } })",
    R"(param h = "a.example"; policy p { network { allow "${h}:443" { GET "/x/**" } } })",
    R"(policy c { mounts { write "/a" } }
main policy p within c { mounts { write "/a/b" at "/w"; hide "/w/**/*.pem" } })",
    R"(policy p { syscalls { allow socket if domain in (1, 2) and not type & 3 == 3 } })",
    R"(policy p { syscalls { allow execve }; user "u"
mounts { write "." at "/w"; tmpfs "~"; hide "/**/.e", "~/*"; protect "/w/a/[b-c]?/**" } })",
    R"(policy p { vm { cpus 2 }; python { allow import a.b }; minimum qemu "7.2" })"};

}  // namespace

Subject Policy() {
  std::vector<std::string> seeds(std::begin(kSmallPolicies), std::end(kSmallPolicies));
  // The seeds leave out their `# expect:` comments, which are most of their bytes.
  for (const std::string& text : SourceFiles("testdata/policies", ".cordon")) {
    std::string& seed = seeds.emplace_back();
    for (const llvm::StringRef line : llvm::split(text, '\n')) {
      seed.append(line.split("  # expect:").first) += '\n';
    }
  }
  return {RunPolicy, seeds};
}

Subject Bundle() {
  std::vector<std::string> seeds;
  for (const char* const text : kSmallPolicies) {
    cordon::Policy policy = Load(text).policy.value();
    seeds.push_back(PolicyJson(policy));
    policy.ceilings.push_back({std::make_shared<cordon::Policy>(policy)});
    seeds.push_back(PolicyJson(policy));
  }
  return {RunBundle, seeds};
}

}  // namespace cordon::fuzz
