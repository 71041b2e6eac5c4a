// Imported and compiled policies against evaluations of their sources that share nothing with the
// importer: libseccomp itself for OCI profiles, and a few plain lines for the other formats.
#include <filesystem>
#include <random>
#include <sstream>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/bpf/compile.h"
#include "compiler/bpf/interpret.h"
#include "compiler/bpf/libseccomp_filter.h"
#include "compiler/check/load.h"
#include "compiler/import/import.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"
#include "support/text.h"

namespace cordon {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::Must;
using Args = std::array<uint64_t, 6>;

constexpr uint32_t kEnosys = SCMP_ACT_ERRNO(ENOSYS);

struct Source {
  Arch arch = Arch::kX86_64;
  std::function<uint32_t(uint32_t number, const Args&)> evaluate;
  std::map<uint32_t, std::vector<Args>> telling;  // By number: arguments that its rules name.
};

// Each call of `telling` unchanged, and with its arguments mixed, nudged and given junk.
std::vector<Args> Probes(const std::vector<Args>& telling) {
  std::vector<Args> probes = telling;
  probes.emplace_back();
  std::mt19937_64 random(1);
  for (size_t i = 0; i < 60 * telling.size(); ++i) {
    Args args = telling[i % telling.size()];
    for (size_t index = 0; index < args.size(); ++index) {
      const uint64_t choices[] = {telling[random() % telling.size()][index], args[index] + 1,
                                  args[index] - 1, args[index] ^ (uint64_t{1} << (random() % 64))};
      if (const size_t choice = random() % 8; choice < 4) args[index] = choices[choice];
    }
    probes.push_back(args);
  }
  return probes;
}

void CheckAgreement(const ImportedPolicy& imported, Source source, const std::string& name = "") {
  const LoadedPolicy loaded = LoadPolicyText("p.cordon", imported.text, {.name = name});
  REQUIRE(loaded.policy);
  const BpfProgram filter =
      Must(CompileFilter({source.arch, FilterMode::kStandalone, loaded.policy->syscalls}));
  for (uint32_t number = 0; number <= LastSyscallNumber(source.arch); ++number) {
    const std::string_view syscall = SyscallName(source.arch, number).value_or("");
    const std::vector<SyscallArg> signature = SyscallArgs(source.arch, syscall);
    for (const Args& args : Probes(source.telling[number])) {
      Args read = args;
      for (size_t i = 0; i < signature.size(); ++i) read[i] &= WidthMask(signature[i].width);
      const uint32_t ours = RunBpf(filter, {AuditArch(source.arch), number, args}).value;
      const uint32_t theirs = source.evaluate(number, read);
      if (ours == theirs) continue;
      CAPTURE(imported.text, syscall, args);
      REQUIRE(ours == theirs);
    }
  }
}

uint32_t OciAction(const std::string& action, uint32_t error) {
  const std::map<std::string, uint32_t> actions = {{"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
                                                   {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(error)},
                                                   {"SCMP_ACT_LOG", SCMP_ACT_LOG},
                                                   {"SCMP_ACT_KILL", SCMP_ACT_KILL},
                                                   {"SCMP_ACT_NOTIFY", kEnosys}};
  return actions.at(action);
}

json Member(const json& object, const std::string& key) {
  return object.contains(key) ? object[key] : json();
}

bool DockerKeeps(const json& rule, Arch arch) {
  const std::set<std::string> held = {"CAP_AUDIT_WRITE", "CAP_SYS_CHROOT",
                                      arch == Arch::kX86_64 ? "amd64" : "arm64"};
  const auto count = [&](const json& list) {
    return static_cast<size_t>(
        std::count_if(list.begin(), list.end(), [&](const json& x) { return held.contains(x); }));
  };
  const json in = Member(rule, "includes");
  const json out = Member(rule, "excludes");
  return count(Member(out, "caps")) + count(Member(out, "arches")) == 0 &&
         count(Member(in, "caps")) == Member(in, "caps").size() &&
         (Member(in, "arches").empty() || count(in["arches"]) > 0);
}

Source RunByLibseccomp(const json& profile, Arch arch) {
  const std::map<std::string, scmp_compare> operators = {
      {"SCMP_CMP_EQ", SCMP_CMP_EQ},
      {"SCMP_CMP_NE", SCMP_CMP_NE},
      {"SCMP_CMP_LT", SCMP_CMP_LT},
      {"SCMP_CMP_LE", SCMP_CMP_LE},
      {"SCMP_CMP_GT", SCMP_CMP_GT},
      {"SCMP_CMP_GE", SCMP_CMP_GE},
      {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ}};
  const uint32_t fallback =
      OciAction(profile["defaultAction"], profile.value("defaultErrnoRet", 1));
  LibseccompFilter filter =
      Must(LibseccompFilter::Create(arch, LibseccompFilter::Shape::kList, fallback, 0));
  Source source{arch};
  uint32_t last = 0;
  for (const json& rule : Member(profile, "syscalls")) {
    if (!DockerKeeps(rule, arch)) continue;
    std::vector<scmp_arg_cmp> tests;
    std::set<unsigned> indices;
    Args telling{};
    for (const json& arg : Member(rule, "args")) {
      const scmp_arg_cmp& test = tests.emplace_back(scmp_arg_cmp{
          arg["index"], operators.at(arg["op"]), arg["value"], arg.value("valueTwo", uint64_t{0})});
      indices.insert(test.arg);
      telling[test.arg] = test.op == SCMP_CMP_MASKED_EQ ? test.datum_b : test.datum_a;
    }
    const size_t together = indices.size() < tests.size() ? 1 : tests.size();
    for (const json& name : rule.value("names", json::array({Member(rule, "name")}))) {
      const std::optional<uint32_t> number = SyscallNumber(arch, name.get<std::string>());
      if (!number) continue;
      last = std::max(last, *number);
      source.telling[*number].push_back(telling);
      for (const scmp_arg_cmp& test : tests)
        source.telling[*number].emplace_back()[test.arg] = test.datum_a;
      size_t first = 0;
      do {
        // libseccomp rejects the second of two rules that contradict each other.
        llvm::consumeError(filter.Add(*number, OciAction(rule["action"], rule.value("errnoRet", 1)),
                                      std::span(tests).subspan(first, together)));
      } while ((first += together) < tests.size());
    }
  }
  const bool stub = last > 0 && fallback != SCMP_ACT_ALLOW && fallback != SCMP_ACT_LOG;
  source.evaluate = [=, program = Must(filter.Export())](uint32_t number, const Args& args) {
    if (stub && number > last && SyscallName(arch, number)) return kEnosys;
    return RunBpf(program, {AuditArch(arch), number, args}).value;
  };
  return source;
}

TEST_CASE("every OCI profile of the corpus agrees with libseccomp") {
  const std::optional<std::string> folder = testing::CorpusPath("oci");
  if (!folder) CORDON_SKIP("CORDON_CORPUS is not set");
  REQUIRE_FALSE(fs::is_empty(*folder));
  for (const fs::path& path : fs::directory_iterator(*folder)) {
    const json root = json::parse(testing::Read(path));
    for (const Arch arch : kArchs) {
      CAPTURE(path, ArchName(arch));
      CheckAgreement(
          Must(ImportFile(path, {.arch = arch, .runc_enosys = true})),
          RunByLibseccomp(root.contains("linux") ? root["linux"]["seccomp"] : root, arch));
    }
  }
}

TEST_CASE("random profiles import as libseccomp runs them, or the importer says otherwise") {
  std::mt19937 random(1);
  const auto pick = [&](const json& choices) { return choices[random() % choices.size()]; };
  const json actions = {"SCMP_ACT_ALLOW", "SCMP_ACT_ERRNO", "SCMP_ACT_LOG", "SCMP_ACT_KILL"};
  const json operators = {"EQ", "EQ", "EQ", "NE", "LT", "LE", "GT", "GE", "MASKED_EQ"};
  constexpr int kProfiles = 300;
  int imported_count = 0;
  for (int round = 0; round < kProfiles; ++round) {
    json profile = {{"defaultAction", pick(actions)}};
    for (size_t rules = 1 + random() % 4; rules > 0; --rules) {
      json rule = {{"name", "lseek"}, {"action", pick(actions)}, {"errnoRet", pick({1, 13})}};
      for (int args = pick({0, 1, 1, 1, 1, 1, 2, 2, 2, 3}); args > 0; --args) {
        rule["args"].push_back({{"index", pick({0, 1, 1, 2})},
                                {"op", "SCMP_CMP_" + pick(operators).get<std::string>()},
                                {"value", pick({0, 1, 2, 3, 6, 0x100000002})},
                                {"valueTwo", pick({0, 2})}});
      }
      profile["syscalls"].push_back(rule);
    }
    // Nothing is newer than this call, which keeps the policies short.
    profile["syscalls"].push_back(
        {{"name", *SyscallName(Arch::kX86_64, LastSyscallNumber(Arch::kX86_64))},
         {"action", "SCMP_ACT_LOG"}});
    CAPTURE(profile);
    llvm::Expected<ImportedPolicy> imported =
        ImportText("p.json", profile.dump(), {.arch = Arch::kX86_64, .runc_enosys = true});
    if (!imported) {
      CHECK_THAT(testing::ErrorText(imported.takeError()),
                 testing::Has("cannot be stated exactly"));
      continue;
    }
    if (llvm::join(imported->warnings, "").find("the policy follows the rules") !=
        std::string::npos)
      continue;
    ++imported_count;
    CheckAgreement(*imported, RunByLibseccomp(profile, Arch::kX86_64));
  }
  CHECK(imported_count > kProfiles * 9 / 10);
}

TEST_CASE("every thread of Firecracker's own filters agrees with its source") {
  const auto path = testing::CorpusPath("firecracker/x86_64-unknown-linux-musl.json");
  if (!path) CORDON_SKIP("CORDON_CORPUS is not set");
  const ImportedPolicy imported = Must(ImportFile(*path, {.arch = Arch::kX86_64}));
  const json threads = json::parse(testing::Read(*path));
  REQUIRE(threads.size() == 3);
  for (const auto& [name, thread] : threads.items()) {
    Source source;
    std::multimap<uint32_t, json> rules;
    for (const json& rule : thread["filter"]) {
      const uint32_t number = *SyscallNumber(Arch::kX86_64, rule["syscall"].get<std::string>());
      Args& telling = source.telling[number].emplace_back();
      for (const json& arg : rules.emplace(number, Member(rule, "args"))->second) {
        telling.at(arg["index"]) = arg["val"];
      }
    }
    source.evaluate = [&](uint32_t number, const Args& args) {
      const auto [first, last] = rules.equal_range(number);
      const bool allowed = std::any_of(first, last, [&](const auto& rule) {
        return std::all_of(rule.second.begin(), rule.second.end(), [&](const json& arg) {
          const uint32_t mask = arg["op"] == "eq" ? ~0U : arg["op"].at("masked_eq").get<uint32_t>();
          return (args.at(arg["index"]) & mask) == arg["val"];
        });
      });
      return allowed ? SCMP_ACT_ALLOW : SCMP_ACT_TRAP;
    };
    CheckAgreement(imported, source, name);
  }
}

// One alternative of a minijail rule. The corpus has no `&&`.
struct Alternative {
  uint32_t returned = SCMP_ACT_ALLOW;
  std::string op;
  unsigned index = 0;
  uint64_t value = 0;
};

void ReadMinijail(const fs::path& path, const json& table,
                  std::multimap<uint32_t, Alternative>& rules) {
  std::string text = testing::Read(path);
  for (size_t at = 0; (at = text.find("\\\n")) != std::string::npos;) text.erase(at, 2);
  const auto constant = [&](const std::string& word) {
    return llvm::isDigit(word[0]) ? std::stoull(word, nullptr, 0)
                                  : table["constants"].at(word).get<unsigned long long>();
  };
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    if (StartsWith(line, "@include")) {
      ReadMinijail(path.parent_path() / line.rsplit('/').second.str(), table, rules);
    }
    if (line.empty() || !llvm::isAlpha(line[0])) continue;
    const uint32_t number = table["syscalls"].at(line.split(':').first.str());
    for (const llvm::StringRef part : llvm::split(line.split(':').second, "||")) {
      Alternative& rule = rules.emplace(number, Alternative())->second;
      std::array<std::string, 3> words;
      std::istringstream(part.str()) >> words[0] >> words[1] >> words[2];
      if (words[0] == "return") rule.returned = SCMP_ACT_ERRNO(constant(words[1]));
      if (!words[0].starts_with("arg")) continue;
      rule.index = words[0][3] - '0';
      rule.op = words[1];
      rule.value = words[2][0] == '~' ? ~constant(words[2].substr(1)) : constant(words[2]);
    }
  }
}

TEST_CASE("every minijail policy of the corpus agrees with its source") {
  const std::optional<std::string> folder = testing::CorpusPath("minijail");
  if (!folder) CORDON_SKIP("CORDON_CORPUS is not set");
  const json table = json::parse(testing::Read(*folder + "/constants.json"));
  // The copies have no constants.json beside them, so that our own table is what is tested.
  const testing::Scratch copies;
  for (const fs::path& path : fs::directory_iterator(*folder)) {
    if (path.extension() == ".policy") copies.Write(path.filename(), testing::Read(path));
  }
  REQUIRE_FALSE(fs::is_empty(copies.path()));
  for (const fs::path& path : fs::directory_iterator(copies.path())) {
    CAPTURE(path);
    std::multimap<uint32_t, Alternative> rules;
    ReadMinijail(path, table, rules);
    Source source;
    for (const auto& [number, rule] : rules) {
      source.telling[number].emplace_back()[rule.index] = rule.value;
      source.telling[number].emplace_back()[rule.index] = ~rule.value;
    }
    source.evaluate = [&](uint32_t number, const Args& args) -> uint32_t {
      for (auto [at, last] = rules.equal_range(number); at != last; ++at) {
        const auto& [returned, op, index, value] = at->second;
        if (op.empty() || (op == "==" && args[index] == value) ||
            (op == "&" && (args[index] & value) != 0) ||
            (op == "in" && (args[index] | value) == value)) {
          return returned;
        }
      }
      return SCMP_ACT_KILL_THREAD;
    };
    CheckAgreement(Must(ImportFile(path, {.arch = Arch::kX86_64})), source);
    CheckAgreement(Must(ImportFile(*folder / path.filename(), {.arch = Arch::kX86_64})), source);
  }
}

}  // namespace
}  // namespace cordon

// libseccomp 2.5.4 leaks nodes of its own tree when rules conflict, though its context is released.
// NOLINTNEXTLINE(readability-identifier-naming): LeakSanitizer looks for this name.
extern "C" const char* __lsan_default_suppressions() { return "leak:libseccomp.so\n"; }
