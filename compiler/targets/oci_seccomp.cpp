// A profile's rules mean different things to different readers: runc ORs two tests of one argument,
// libseccomp picks its own winner among rules that overlap, and all of them compare 64 bits. So the
// rules that are written have one masked test for each argument and never overlap. They are given
// to libseccomp here, as the runtime will give them, and its filter is proved equal to the policy.
//
// A runtime drops a rule whose syscall it cannot name. A profile that would then let the call run
// is inverted: it lists what is allowed, and answers all else with ENOSYS.
#include "compiler/targets/oci_seccomp.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/analysis/prove.h"
#include "compiler/bpf/libseccomp.h"

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;

constexpr uint32_t kEperm = SECCOMP_RET_ERRNO | EPERM;
constexpr uint32_t kEnosys = SECCOMP_RET_ERRNO | ENOSYS;

// Numbers from here on are the same on every architecture.
constexpr uint32_t kFirstCommonNumber = 424;
// faccessat2: the last call that libseccomp 2.5.0, the oldest that runtimes still use, knows by
// name.
constexpr uint32_t kLastWidelyKnown = 439;
// The kernel takes 4,096 instructions, and a rule needs two or more.
constexpr size_t kMaxRules = 2048;

// What runc does between loading the filter and starting the command. Since 1.2.8 it reopens its
// start signal with openat2 and statx. crun needs fewer.
constexpr auto kRuncCalls = std::to_array<std::string_view>(
    {"close", "epoll_ctl", "execve", "exit_group", "fcntl", "fstat", "fstatfs", "futex",
     "getdents64", "getpid", "openat", "openat2", "rt_sigreturn", "statx", "write"});

bool IsUnconditional(const PatternRule& rule) {
  return rule.pattern.mask == ArgumentPattern().mask;
}

void SetAction(Json& json, const char* action_key, const char* errno_key, uint32_t value) {
  constexpr std::array<std::pair<uint32_t, std::string_view>, 7> kActions = {{
      {SECCOMP_RET_ALLOW, "SCMP_ACT_ALLOW"},
      {SECCOMP_RET_LOG, "SCMP_ACT_LOG"},
      {SECCOMP_RET_TRACE, "SCMP_ACT_TRACE"},
      {SECCOMP_RET_ERRNO, "SCMP_ACT_ERRNO"},
      {SECCOMP_RET_TRAP, "SCMP_ACT_TRAP"},
      {SECCOMP_RET_KILL_THREAD, "SCMP_ACT_KILL"},
      {SECCOMP_RET_KILL_PROCESS, "SCMP_ACT_KILL_PROCESS"},
  }};
  const uint32_t action = value & SECCOMP_RET_ACTION_FULL;
  for (const auto& [known, name] : kActions) {
    if (known == action) json[action_key] = name;
  }
  if (action == SECCOMP_RET_ERRNO) json[errno_key] = value & SECCOMP_RET_DATA;
}

class Profile {
 public:
  Profile(Emission& out, SeccompRuntime runtime)
      : out_(out),
        written_(out.policy().syscalls),
        arch_(out.options().arch),
        for_runsc_(runtime == SeccompRuntime::kRunsc),
        spec_{arch_, FilterMode::kStandalone, written_} {}

  llvm::Expected<std::string> Build() {
    if (!for_runsc_) AddRuntimeCalls();
    fallback_ = ReturnValue(written_.fallback.value, spec_.mode);
    if (!for_runsc_ && LetsRun(fallback_) && RestrictsANewCall()) {
      fallback_ = kEnosys;
      out_.Stricter(written_.fallback,
                    "a rule names a call that a runtime may not know, so every call that it does "
                    "not know gets ENOSYS");
    }
    while (true) {
      CORDON_ASSIGN(const std::optional<std::string_view> inexact, CutAndProve());
      if (!inexact) break;
      CORDON_TRY(DropConditions(*inexact));
    }
    Answer(written_.fallback, written_.fallback.value, "");
    for (const SyscallRule& rule : written_.rules) Answer(rule, rule.verdict, rule.syscall);
    return ToJson().dump(2) + "\n";
  }

 private:
  bool IsNew(std::string_view syscall) const {
    return SyscallNumber(arch_, syscall).value_or(0) > kLastWidelyKnown;
  }

  bool RestrictsANewCall() const {
    return std::ranges::any_of(written_.rules, [&](const SyscallRule& rule) {
      return IsNew(rule.syscall) && !LetsRun(rule.verdict.action);
    });
  }

  void Replace(std::string_view syscall, const Verdict& verdict) {
    std::erase_if(spec_.rules.rules, [&](const auto& rule) { return rule.syscall == syscall; });
    spec_.rules.rules.push_back({std::string(syscall), verdict});
  }

  // If the policy grants a call with a condition, the condition stays. At worst the runtime cannot
  // start.
  void AddRuntimeCalls() {
    std::vector<std::string> added;
    for (const std::string_view syscall : kRuncCalls) {
      if (GrantOf(written_, syscall)) continue;
      added.emplace_back(syscall);
      Replace(syscall, {Action::kAllow});
      for (const SyscallRule& rule : written_.rules) {
        if (rule.syscall != syscall || LetsRun(rule.verdict.action)) continue;
        out_.Cannot(rule, Feature::kSyscalls,
                    "the runtime makes this call after it loads the filter; it would be allowed");
      }
    }
    if (added.empty()) return;
    out_.Adds("the syscalls " + llvm::join(added, ", "),
              "the runtime makes them between loading the filter and starting the command");
  }

  // Returns the call whose conditions libseccomp cannot express, if there is one.
  llvm::Expected<std::optional<std::string_view>> CutAndProve() {
    const CallTable table(spec_);
    calls_.clear();
    size_t count = 0;
    for (uint32_t number = 0; number < table.calls.size(); ++number) {
      std::optional<PatternRules> rules = PatternRulesOf(table, number, fallback_);
      if (!rules) return SyscallName(arch_, number);
      count += rules->size();
      calls_.push_back(std::move(*rules));
    }
    const auto longest = std::ranges::max_element(calls_, {}, &PatternRules::size) - calls_.begin();
    if (count > kMaxRules) return SyscallName(arch_, longest);
    llvm::Expected<BpfProgram> program = EmitWithLibseccomp(table, arch_, fallback_, calls_);
    if (calls_[longest].size() > 1 && (!program || program->size() > kMaxInstructions)) {
      llvm::consumeError(program.takeError());
      return SyscallName(arch_, longest);
    }
    if (!program) return program.takeError();
    CORDON_ASSIGN(const std::optional<Counterexample> wrong, FindCounterexample(*program, spec_));
    if (!wrong) return std::nullopt;
    if (const auto name = SyscallName(arch_, ToProbe(wrong->input).number)) return name;
    return ProveFilter(*program, spec_);
  }

  // Gives every use of the call the strictest verdict that any could have had.
  llvm::Error DropConditions(std::string_view syscall) {
    Verdict strictest = DefaultVerdict(written_, arch_, *SyscallNumber(arch_, syscall));
    bool dropped = false;
    for (const SyscallRule& rule : spec_.rules.rules) {
      if (rule.syscall != syscall) continue;
      if (rule.verdict.action > strictest.action) strictest = rule.verdict;
      if (!rule.condition) continue;
      dropped = true;
      out_.Cannot(rule, Feature::kSyscallConditions,
                  "libseccomp cannot hold this call's conditions exactly; every use of it would "
                  "get the strictest of its verdicts");
    }
    if (!dropped)
      return out_.Refuse({}, "cannot prove libseccomp's filter for " + std::string(syscall));
    Replace(syscall, strictest);
    return llvm::Error::success();
  }

  // runsc returns no errno but EPERM. But a call with the trace action fails with ENOSYS, as long
  // as the workload cannot become its tracer.
  uint32_t UnderRuntime(uint32_t value) const {
    if (!for_runsc_) return value;
    if (value == kEnosys && !GrantOf(written_, "ptrace")) return SECCOMP_RET_TRACE;
    if ((value & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO) return kEperm;
    if (value == SECCOMP_RET_KILL_PROCESS) return SECCOMP_RET_KILL_THREAD;
    return value == SECCOMP_RET_LOG ? SECCOMP_RET_ALLOW : value;
  }

  void Answer(const RuleRef& rule, const Verdict& verdict, std::string_view syscall) {
    const uint32_t value = ReturnValue(verdict, spec_.mode);
    const uint32_t given = UnderRuntime(value);
    const auto differs = [&](std::string_view how) {
      out_.Cannot(rule, Feature::kSyscallActions, how);
    };
    if (!syscall.empty() && !SyscallNumber(arch_, syscall)) {
      out_.Enforced(rule, "the architecture has no such call");
    } else if (verdict.action == Action::kAsk) {
      out_.Cannot(rule, Feature::kApprovals, "there is nobody to ask; the call would get EPERM");
    } else if (given == kEperm && value != kEperm) {
      differs("runsc has no other errno than EPERM");
    } else if (given == SECCOMP_RET_KILL_THREAD && value != given) {
      differs("runsc would end only the thread; write 'kill-thread' or 'deny'");
    } else if (given == SECCOMP_RET_ALLOW && value != given) {
      differs("runsc logs no call; it would only be allowed");
    } else if (syscall.empty() && verdict.action == Action::kDeny &&
               UnderRuntime(kEnosys) == kEperm) {
      differs(
          "where ptrace is allowed, runsc would answer clone3 with EPERM, and no thread starts");
    } else if (!for_runsc_ && IsNew(syscall)) {
      out_.Enforced(rule, "a runtime that is too old to name the call treats it as unlisted");
    } else {
      out_.Enforced(rule);
    }
  }

  // runsc has its own names for two calls.
  std::vector<std::string_view> NamesOf(std::string_view syscall) const {
    if (for_runsc_ && syscall == "pselect6") return {syscall, "pselect"};
    if (for_runsc_ && syscall == "_sysctl") return {syscall, "sysctl"};
    return {syscall};
  }

  Json ToJson() const {
    const bool denies = written_.fallback.value.action == Action::kDeny;
    // runsc does not implement the calls whose names it does not know.
    const uint32_t unnamed = for_runsc_ && denies ? kEnosys : fallback_;
    Json conditional = Json::array();
    std::map<uint32_t, std::set<std::string_view>> plain;  // By value.
    for (uint32_t number = 0; number < calls_.size(); ++number) {
      const std::optional<std::string_view> name = SyscallName(arch_, number);
      if (!name) continue;
      const PatternRules& rules = calls_[number];
      const std::vector<std::string_view> names = NamesOf(*name);
      if (rules.size() == 1 && IsUnconditional(rules.front())) {
        plain[UnderRuntime(rules.front().value)].insert(names.begin(), names.end());
        continue;
      }
      for (const PatternRule& rule : rules) conditional.push_back(RuleJson(names, rule));
      // runsc takes the first rule that matches. runc answers ENOSYS above the last call named.
      if (for_runsc_ ? unnamed != fallback_
                     : rules.empty() && !LetsRun(fallback_) && number >= kFirstCommonNumber) {
        plain[UnderRuntime(fallback_)].insert(names.begin(), names.end());
      }
    }
    Json json;
    SetAction(json, "defaultAction", "defaultErrnoRet", UnderRuntime(unnamed));
    json["architectures"] = {"SCMP_ARCH_" + llvm::StringRef(ArchName(arch_)).upper()};
    json["syscalls"] = std::move(conditional);
    for (const auto& [value, names] : plain) {
      Json rule = {{"names", names}};
      SetAction(rule, "action", "errnoRet", value);
      json["syscalls"].push_back(std::move(rule));
    }
    return json;
  }

  Json RuleJson(const std::vector<std::string_view>& names, const PatternRule& rule) const {
    Json json = {{"names", names}};
    SetAction(json, "action", "errnoRet", UnderRuntime(rule.value));
    for (size_t i = 0; i < rule.pattern.mask.size(); ++i) {
      if (rule.pattern.mask[i] == 0) continue;
      json["args"].push_back({{"index", i},
                              {"value", rule.pattern.mask[i]},
                              {"valueTwo", rule.pattern.bits[i]},
                              {"op", "SCMP_CMP_MASKED_EQ"}});
    }
    return json;
  }

  static constexpr size_t kMaxInstructions = 4000;  // runc adds a few instructions in front.

  Emission& out_;
  const SyscallRules& written_;
  Arch arch_;
  bool for_runsc_;
  FilterSpec spec_;  // The policy, with what was added and dropped.
  uint32_t fallback_ = 0;
  std::vector<PatternRules> calls_;
};

}  // namespace

llvm::Expected<std::string> OciSeccomp(Emission& out, SeccompRuntime runtime) {
  return Profile(out, runtime).Build();
}

bool HasOwnDefaultErrno(const std::string& profile) {
  return Json::parse(profile).value("defaultErrnoRet", EPERM) != EPERM;
}

}  // namespace cordon
