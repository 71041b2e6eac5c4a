// Docker, Podman and OCI profiles. Three programs determine what a profile means: the engine picks
// rules by `includes` and `excludes`, runc turns them into calls to libseccomp, and libseccomp
// settles those that disagree.
#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/VersionTuple.h>

#include "compiler/import/libseccomp_order.h"
#include "compiler/import/readers.h"
#include "support/text.h"

namespace cordon::import {
namespace {

using Capabilities = std::set<std::string>;  // "CAP_CHOWN"

constexpr std::string_view kDockerCapabilities[] = {
    "AUDIT_WRITE",      "CHOWN",   "DAC_OVERRIDE", "FOWNER", "FSETID",  "KILL",   "MKNOD",
    "NET_BIND_SERVICE", "NET_RAW", "SETFCAP",      "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"};

constexpr std::pair<std::string_view, Comparison> kOperators[] = {
    {"SCMP_CMP_EQ", Comparison::kEq}, {"SCMP_CMP_NE", Comparison::kNe},
    {"SCMP_CMP_LT", Comparison::kLt}, {"SCMP_CMP_LE", Comparison::kLe},
    {"SCMP_CMP_GT", Comparison::kGt}, {"SCMP_CMP_GE", Comparison::kGe}};

constexpr std::pair<std::string_view, Action> kPlainActions[] = {
    {"SCMP_ACT_ALLOW", Action::kAllow},     {"SCMP_ACT_LOG", Action::kLog},
    {"SCMP_ACT_TRAP", Action::kTrap},       {"SCMP_ACT_KILL_PROCESS", Action::kKill},
    {"SCMP_ACT_KILL", Action::kKillThread}, {"SCMP_ACT_KILL_THREAD", Action::kKillThread}};

llvm::Expected<Capabilities> ParseCapabilities(const std::vector<std::string>& words) {
  Capabilities parsed;
  for (const std::string& word : words) {
    std::string name = llvm::StringRef(word).lower();
    if (name.starts_with("cap_")) name.erase(0, 4);
    if (name != "all" && !CapabilityNumber(name)) {
      const std::optional<std::string_view> nearest = Nearest(name, CapabilityNames());
      return MakeError("unknown capability " + Quoted(word) +
                       (nearest ? "; did you mean " + Quoted(*nearest) + "?" : ""));
    }
    parsed.insert("CAP_" + llvm::StringRef(name).upper());
  }
  return parsed;
}

// As `docker run` combines its two flags.
llvm::Expected<Capabilities> ChooseCapabilities(const ImportOptions& options) {
  CORDON_ASSIGN(const Capabilities added, ParseCapabilities(options.cap_add));
  CORDON_ASSIGN(const Capabilities dropped, ParseCapabilities(options.cap_drop));
  const bool all = added.contains("CAP_ALL");
  Capabilities held = all ? Capabilities() : added;
  if (!all && dropped.contains("CAP_ALL")) return held;
  for (const std::string_view name : all ? CapabilityNames() : std::span(kDockerCapabilities)) {
    const std::string capability = "CAP_" + llvm::StringRef(name).upper();
    if (!dropped.contains(capability)) held.insert(capability);
  }
  return held;
}

// The major and minor numbers of "5.10" or "5.10.0-9-amd64".
std::optional<llvm::VersionTuple> ParseKernel(llvm::StringRef text) {
  unsigned major = 0;
  unsigned minor = 0;
  if (text.consumeInteger(10, major) || !text.consume_front(".") ||
      text.consumeInteger(10, minor)) {
    return std::nullopt;
  }
  return llvm::VersionTuple(major, minor);
}

class OciReader {
 public:
  OciReader(const ImportOptions& options, Warnings& warnings)
      : options_(options), warnings_(warnings) {}

  llvm::Expected<Profile> Read(const JsonNode& root) {
    CORDON_ASSIGN(capabilities_, ChooseCapabilities(options_));
    kernel_ = ParseKernel(options_.kernel);
    if (!options_.kernel.empty() && !kernel_) {
      return MakeError("--kernel: expected a version such as 5.10, found " +
                       Quoted(options_.kernel));
    }
    const bool whole_config = root["ociVersion"] || root["linux"];
    const JsonNode seccomp = whole_config ? root["linux"]["seccomp"] : root;
    if (!seccomp) return root.Error("this config.json has no 'linux.seccomp' to import");
    if (whole_config) {
      warnings_.Add(root.Place(),
                    "only 'linux.seccomp' is imported; mounts, capabilities, limits "
                    "and the rest of the config are dropped");
    }
    CORDON_TRY(ReadHeader(seccomp));
    CORDON_ASSIGN(const std::vector<JsonNode> rules, seccomp["syscalls"].Items());
    for (const JsonNode& rule : rules) CORDON_TRY(ReadRule(rule));
    CORDON_TRY(OrderAsLibseccomp(profile_, warnings_));
    HandleNewerSyscalls(seccomp.Place());
    if (used_capabilities_) {
      profile_.notes.push_back(
          "Rules were chosen for a container that holds " +
          (capabilities_.empty() ? "no capabilities" : llvm::join(capabilities_, ", ")) + ".");
      if (whole_config) {
        warnings_.Add(seccomp.Place(),
                      "'includes' and 'excludes' are applied as Docker would; a "
                      "runtime that is given this file ignores them");
      }
    }
    return std::move(profile_);
  }

 private:
  llvm::Error ReadHeader(const JsonNode& seccomp) {
    CORDON_TRY(seccomp.ExpectKeys(
        {"defaultAction", "defaultErrnoRet", "defaultErrno", "architectures", "archMap", "flags",
         "listenerPath", "listenerMetadata", "syscalls", "comment"},
        warnings_));
    CORDON_ASSIGN(profile_.fallback, ReadVerdict(seccomp["defaultAction"], seccomp["defaultErrno"],
                                                 seccomp["defaultErrnoRet"]));
    CORDON_ASSIGN(const std::vector<std::string> flags, seccomp["flags"].Strings());
    for (const std::string& flag : flags) {
      warnings_.Add(seccomp["flags"].Place(),
                    Quoted(flag) + " is dropped: it says how to load a filter, not what it allows");
    }
    if (seccomp["listenerPath"]) {
      warnings_.Add(seccomp["listenerPath"].Place(), "the listener is dropped");
    }

    const std::string native = "SCMP_ARCH_" + llvm::StringRef(ArchName(options_.arch)).upper();
    CORDON_ASSIGN(std::vector<std::string> others, seccomp["architectures"].Strings());
    CORDON_ASSIGN(const std::vector<JsonNode> entries, seccomp["archMap"].Items());
    if (!others.empty() && !entries.empty()) {
      return seccomp.Error("a profile has 'architectures' or 'archMap', not both");
    }
    for (const JsonNode& entry : entries) {
      CORDON_ASSIGN(const std::string arch, entry["architecture"].String());
      if (arch != native) continue;
      CORDON_ASSIGN(others, entry["subArchitectures"].Strings());
    }
    std::erase(others, native);
    if (!others.empty()) {
      warnings_.Add(seccomp.Place(), "narrowed to " + std::string(ArchName(options_.arch)) +
                                         ": a call through " + Printable(llvm::join(others, ", ")) +
                                         " kills the process");
    }
    return llvm::Error::success();
  }

  // Podman's `errno`, a name or a number in a string, comes before `errnoRet`.
  llvm::Expected<uint64_t> ReadErrno(const JsonNode& name, const JsonNode& number) {
    CORDON_ASSIGN(const uint64_t numeric, number.NumberOr(EPERM, UINT16_MAX));
    if (!name) return numeric;
    CORDON_ASSIGN(const std::string text, name.String());
    if (text.empty()) return numeric;
    uint16_t named = ErrnoNumber(text).value_or(0);
    if (named == 0 && !llvm::to_integer(text, named, 10)) {
      return name.Error("unknown errno " + Quoted(text));
    }
    if (named != numeric) {
      warnings_.Add(name.Place(), "imported as " + Quoted(text) +
                                      ", as Podman reads it; Docker ignores this key and returns " +
                                      std::to_string(numeric));
    }
    return named;
  }

  llvm::Expected<Verdict> ReadVerdict(const JsonNode& action, const JsonNode& errno_name,
                                      const JsonNode& errno_number) {
    CORDON_ASSIGN(const std::string name, action.String());
    for (const auto& [known, plain] : kPlainActions) {
      if (name == known) return Verdict{plain};
    }
    if (name == "SCMP_ACT_NOTIFY") return NotifyVerdict(action.Place(), warnings_);
    CORDON_ASSIGN(const uint64_t number, ReadErrno(errno_name, errno_number));
    if (name == "SCMP_ACT_ERRNO") return ErrnoVerdict(number, action.Place(), warnings_);
    if (name == "SCMP_ACT_TRACE") return TraceVerdict(number, action.Place(), warnings_);
    return action.Error("unknown action " + Quoted(name));
  }

  llvm::Expected<ArgTest> ReadTest(const JsonNode& arg) {
    CORDON_TRY(arg.ExpectKeys({"index", "value", "valueTwo", "op", "comment"}, warnings_));
    CORDON_ASSIGN(const unsigned index, arg["index"].NumberOr(0, kArgCount - 1));
    CORDON_ASSIGN(const uint64_t value, arg["value"].NumberOr(0));
    CORDON_ASSIGN(const uint64_t second, arg["valueTwo"].NumberOr(0));
    CORDON_ASSIGN(const std::string op, arg["op"].String());
    if (op == "SCMP_CMP_MASKED_EQ") {
      return MaskedEquals(index, value, second, arg.Place(), warnings_);
    }
    if (second != 0) warnings_.Add(arg.Place(), "'valueTwo' has no effect with " + Printable(op));
    for (const auto& [known, comparison] : kOperators) {
      if (op == known) return ArgTest{index, comparison, value};
    }
    return arg["op"].Error("unknown operator " + Quoted(op));
  }

  // For each requirement in an `includes` or `excludes`, whether the container meets it.
  llvm::Expected<std::vector<bool>> Requirements(const JsonNode& filter) {
    std::vector<bool> met;
    if (!filter) return met;
    CORDON_TRY(filter.ExpectKeys({"arches", "caps", "minKernel"}, warnings_));
    CORDON_ASSIGN(const std::vector<std::string> arches, filter["arches"].Strings());
    const char* const arch = options_.arch == Arch::kX86_64 ? "amd64" : "arm64";
    if (!arches.empty()) met.push_back(std::ranges::count(arches, arch) > 0);
    CORDON_ASSIGN(const std::vector<std::string> caps, filter["caps"].Strings());
    for (const std::string& cap : caps) {
      met.push_back(capabilities_.contains(cap));
      if (!cap.starts_with("CAP_") || llvm::StringRef(cap).upper() != cap) {
        warnings_.Add(filter.Place(), Quoted(cap) +
                                          " is never held, here as under Docker; a "
                                          "profile spells capabilities like 'CAP_NET_RAW'");
      }
    }
    used_capabilities_ |= !caps.empty();
    if (const JsonNode least = filter["minKernel"]) {
      CORDON_ASSIGN(const std::string text, least.String());
      const std::optional<llvm::VersionTuple> version = ParseKernel(text.empty() ? "0.0" : text);
      if (!version) return least.Error("expected a version such as 4.8, found " + Quoted(text));
      met.push_back(!kernel_ || *kernel_ >= *version);
    }
    return met;
  }

  llvm::Expected<std::vector<std::string>> ReadNames(const JsonNode& rule) {
    CORDON_ASSIGN(std::vector<std::string> names, rule["names"].Strings());
    if (rule["name"]) {
      CORDON_ASSIGN(std::string name, rule["name"].String());
      if (!name.empty() && !names.empty()) {
        return rule.Error("a rule has 'name' or 'names', not both");
      }
      if (!name.empty()) names.push_back(std::move(name));
    }
    if (names.empty()) warnings_.Add(rule.Place(), "this rule names no syscall and is dropped");
    return names;
  }

  // One clause, or one for each condition where runc makes alternatives of them.
  llvm::Expected<std::vector<Clause>> ReadClauses(const JsonNode& rule) {
    Clause whole{.place = rule.Place(), .comment = rule.Comment()};
    CORDON_ASSIGN(whole.verdict, ReadVerdict(rule["action"], rule["errno"], rule["errnoRet"]));
    CORDON_ASSIGN(const std::vector<JsonNode> args, rule["args"].Items());
    std::vector<ArgTest> tests;
    std::set<unsigned> indices;
    for (const JsonNode& arg : args) {
      CORDON_ASSIGN(tests.emplace_back(), ReadTest(arg));
      indices.insert(tests.back().index);
    }
    const bool alternatives = indices.size() < tests.size();
    if (alternatives) {
      warnings_.Add(rule.Place(),
                    "two conditions test one argument, so runc applies the rule when "
                    "any one of its conditions holds; they are joined with 'or'");
    }
    std::vector<Clause> clauses(alternatives ? tests.size() : 1, whole);
    for (size_t i = 0; i < tests.size(); ++i) {
      if (tests[i].mask != 0) clauses[alternatives ? i : 0].tests.push_back(tests[i]);
    }
    return clauses;
  }

  llvm::Error ReadRule(const JsonNode& rule) {
    CORDON_TRY(rule.ExpectKeys(
        {"name", "names", "action", "errnoRet", "errno", "args", "includes", "excludes", "comment"},
        warnings_));
    CORDON_ASSIGN(const std::vector<bool> includes, Requirements(rule["includes"]));
    CORDON_ASSIGN(const std::vector<bool> excludes, Requirements(rule["excludes"]));
    if (std::ranges::count(includes, false) > 0 || std::ranges::count(excludes, true) > 0) {
      return llvm::Error::success();
    }
    CORDON_ASSIGN(const std::vector<std::string> names, ReadNames(rule));
    CORDON_ASSIGN(const std::vector<Clause> clauses, ReadClauses(rule));
    for (const std::string& name : names) {
      CORDON_TRY(budget_.Spend(clauses, rule.Place()));
      if (!IsSyscallName(name)) {
        warnings_.Add(rule.Place(), UnknownSyscall(name) + " is dropped, as runc drops it");
        continue;
      }
      last_named_ = std::max(last_named_, SyscallNumber(options_.arch, name).value_or(0));
      std::ranges::copy(clauses, std::back_inserter(profile_.syscalls[name]));
    }
    return llvm::Error::success();
  }

  // runc, unlike other runtimes, returns ENOSYS for any number above the highest that the profile
  // names. It assumes that the author could not have known that call.
  void HandleNewerSyscalls(const std::string& place) {
    const Verdict absent{Action::kDeny, ENOSYS};
    if (last_named_ == 0 || profile_.fallback.action < Action::kDeny ||
        SameVerdict(profile_.fallback, absent)) {
      return;
    }
    profile_.clone3_is_newer = SyscallNumber(options_.arch, "clone3") > last_named_;
    const std::string last = Quoted(*SyscallName(options_.arch, last_named_));
    for (uint32_t number = last_named_ + 1; number <= LastSyscallNumber(options_.arch); ++number) {
      const std::optional<std::string_view> name = SyscallName(options_.arch, number);
      if (!name) continue;
      if (!options_.runc_enosys) {
        warnings_.Add(place, "calls newer than " + last +
                                 " get the profile's default; runc "
                                 "answers them with ENOSYS, and --runc-enosys does too");
        return;
      }
      profile_.syscalls[std::string(*name)] = {
          {{}, absent, place, "Newer than " + last + ", the last call that the profile names."}};
    }
  }

  const ImportOptions& options_;
  Warnings& warnings_;
  Capabilities capabilities_;
  std::optional<llvm::VersionTuple> kernel_;
  Profile profile_;
  ClauseBudget budget_;
  uint32_t last_named_ = 0;
  bool used_capabilities_ = false;
};

}  // namespace

bool LooksLikeOci(const JsonNode& root) {
  return root["defaultAction"] || root["ociVersion"] || root["linux"]["seccomp"] ||
         root["syscalls"];
}

llvm::Expected<Profile> ReadOci(const JsonNode& root, const ImportOptions& options,
                                Warnings& warnings) {
  return OciReader(options, warnings).Read(root);
}

}  // namespace cordon::import
