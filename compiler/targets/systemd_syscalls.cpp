// systemd gives each call one verdict, whatever its arguments. It skips a name that the host's
// libseccomp does not know. So the filter is always an allow list, and such a call is refused.
#include "compiler/targets/systemd_syscalls.h"

#include <linux/seccomp.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/bpf/call_table.h"

namespace cordon {
namespace {

constexpr size_t kLineWidth = 100;
constexpr uint32_t kCloneNewTime = 0x80;

// Whether libseccomp 2.5.4 knows the call. From 424 on, Linux uses the same numbers on all
// architectures.
bool IsNameable(uint32_t number) { return number < 335 || (number >= 424 && number <= 450); }

// What follows the colon in `~name:…`.
std::string RefusalText(uint32_t value) {
  if (value == SECCOMP_RET_TRACE) return "ENOSYS";  // As the kernel answers without a tracer.
  if ((value & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO) return "kill";
  const auto error = static_cast<uint16_t>(value & SECCOMP_RET_DATA);
  const std::optional<std::string_view> name = ErrnoName(error);
  return name ? std::string(*name) : std::to_string(error);
}

// Each line of a list adds to those before it.
std::string List(const std::string& start, const std::vector<std::string>& words) {
  std::string text;
  std::string line;
  for (const std::string& word : words) {
    if (start.size() + line.size() + word.size() >= kLineWidth) {
      text.append(start).append(std::exchange(line, "")).append("\n");
    }
    line.append(line.empty() ? "" : " ").append(word);
  }
  return line.empty() ? text : text + start + line + "\n";
}

class Filter {
 public:
  explicit Filter(Emission& out)
      : out_(out),
        rules_(out.policy().syscalls),
        arch_(out.options().arch),
        table_({.arch = arch_, .rules = rules_}),
        unlisted_(LetsRun(table_.newer) ? "ENOSYS" : RefusalText(table_.newer)),
        families_(Families()),
        namespaces_(Namespaces()) {}

  std::string Settings() const {
    std::vector<std::string> allowed;
    std::vector<std::string> refused;
    std::vector<std::string> logged;
    for (uint32_t number = 0; number < table_.calls.size(); ++number) {
      const std::string name(SyscallName(arch_, number).value_or(""));
      if (name.empty() || !IsNameable(number)) continue;
      const uint32_t value = ValueOf(number);
      if (value == SECCOMP_RET_LOG) logged.push_back(name);
      if (LetsRun(value)) {
        allowed.push_back(name);
      } else {
        // List the call anyway, because systemd allows some calls by itself. libseccomp fails on a
        // rule that repeats the default.
        const std::string refusal = RefusalText(value);
        refused.push_back(refusal == unlisted_ ? name : llvm::join_items(':', name, refusal));
      }
    }
    return "SystemCallArchitectures=\nSystemCallArchitectures=native\nSystemCallErrorNumber=" +
           unlisted_ + "\nSystemCallFilter=\n" + List("SystemCallFilter=", allowed) +
           List("SystemCallFilter=~", refused) + List("SystemCallLog=", logged) + families_ +
           namespaces_;
  }

  void Answer() const {
    const Verdict& fallback = rules_.fallback.value;
    if (LetsRun(fallback.action)) {
      out_.Stricter(rules_.fallback, "calls newer than Linux 6.1 get ENOSYS");
    } else {
      AnswerAction(rules_.fallback, fallback.action);
    }
    for (const SyscallRule& rule : rules_.rules) {
      const std::optional<uint32_t> number = SyscallNumber(arch_, rule.syscall);
      if (!number) {
        out_.Enforced(rule, "the architecture has no such call");
      } else if (!IsNameable(*number)) {
        AnswerUnnameable(rule);
      } else if (rule.condition && table_.calls[*number].size() > 1) {
        out_.Cannot(rule, Feature::kSyscallConditions,
                    "systemd cannot test arguments; the call would " +
                        WithoutConditions(rule.syscall, *number));
      } else {
        AnswerAction(rule, rule.verdict.action);
      }
      if (number && LetsRun(rule.verdict.action) && IsSignal(rule.syscall) &&
          LetsRun(ValueOf(*number))) {
        NoPidNamespace(rule);
      }
    }
    if (LetsRun(fallback.action) && std::ranges::any_of(kSignals, [&](std::string_view call) {
          return GrantOf(rules_, call).has_value();
        })) {
      NoPidNamespace(rules_.fallback);
    }
  }

 private:
  static constexpr std::array<std::string_view, 6> kSignals = {
      "kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal"};

  static bool IsSignal(std::string_view call) { return std::ranges::count(kSignals, call) > 0; }

  std::string WithoutConditions(std::string_view call, uint32_t number) const {
    if (!LetsRun(ValueOf(number))) return "always be refused alike";
    if (call == "socket" && !families_.empty()) return "run with any, but for the address family";
    if ((call == "clone" || call == "unshare") && !namespaces_.empty()) {
      return "run with any, but make no namespace";
    }
    return "run with any";
  }

  void NoPidNamespace(const RuleRef& rule) const {
    out_.Cannot(rule, Feature::kPidNamespace,
                "the service shares the host's pids, and could signal other processes of its "
                "User=; give it a user of its own");
  }

  // A call that is allowed with some arguments becomes allowed with all.
  uint32_t ValueOf(uint32_t number) const {
    const Clauses& clauses = table_.calls[number];
    const auto runs =
        std::ranges::find_if(clauses, [](const Clause& clause) { return LetsRun(clause.value); });
    return (runs == clauses.end() ? clauses.back() : *runs).value;
  }

  void AnswerAction(const RuleRef& rule, Action action) const {
    if (action == Action::kAsk) {
      out_.Cannot(rule, Feature::kApprovals, "only 'cordon run' can ask; the call would get EPERM");
    } else if (action == Action::kTrace) {
      out_.Cannot(rule, Feature::kSyscallActions,
                  "systemd cannot trace; the call would get ENOSYS");
    } else if (action == Action::kTrap || action == Action::kKillThread) {
      out_.Stricter(rule, "it kills the process");
    } else {
      out_.Enforced(rule);
    }
  }

  void AnswerUnnameable(const SyscallRule& rule) const {
    const std::string what = "too new for systemd to name; it gets the default, " + unlisted_;
    if (rule.verdict.action > Action::kDeny && unlisted_ != "kill") {
      out_.Cannot(rule, Feature::kSyscallActions, what);
    } else {
      out_.Stricter(rule, what);
    }
  }

  bool MayRun(std::string_view call, const std::array<uint64_t, 6>& args) const {
    const std::optional<uint32_t> number = SyscallNumber(arch_, call);
    return number &&
           LetsRun(Decide(rules_, arch_, {AuditArch(arch_), *number, args}).verdict.action);
  }

  bool IsConditional(std::string_view call) const {
    const uint32_t number = SyscallNumber(arch_, call).value_or(0);
    return table_.calls[number].size() > 1 && LetsRun(ValueOf(number));
  }

  // These two only narrow what an accepted `syscall-conditions` lets through.
  std::string Families() const {
    if (!IsConditional("socket")) return "";
    std::map<int64_t, std::string> names;
    for (const std::string_view name : ConstantsFor(arch_, "socket", 0).names) {
      const auto family = static_cast<uint64_t>(ConstantValue(arch_, name).value_or(0));
      for (uint64_t kind = 0; kind < uint64_t{6} * 32 && family != 0; ++kind) {
        if (!MayRun("socket", {family, kind % 6, kind / 6})) continue;
        names.try_emplace(static_cast<int64_t>(family), name);
        break;
      }
    }
    std::string line;
    for (const auto& [family, name] : names) line += (line.empty() ? "" : " ") + name;
    return line.empty() ? "" : "RestrictAddressFamilies=\nRestrictAddressFamilies=" + line + "\n";
  }

  std::string Namespaces() const {
    if (GrantOf(rules_, "setns") || !(IsConditional("clone") || IsConditional("unshare")))
      return "";
    for (const uint64_t flag :
         std::array<uint64_t, 8>{CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
                                 CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET, kCloneNewTime}) {
      const bool by_clone = flag != kCloneNewTime && MayRun("clone", {flag | SIGCHLD});
      if (by_clone || MayRun("unshare", {flag})) return "";
    }
    return GrantOf(rules_, "clone3") ? "" : "RestrictNamespaces=yes\n";
  }

  Emission& out_;
  const SyscallRules& rules_;
  Arch arch_;
  CallTable table_;
  std::string unlisted_;
  std::string families_;
  std::string namespaces_;
};

}  // namespace

std::string SystemdSyscalls(Emission& out) {
  const Filter filter(out);
  filter.Answer();
  return filter.Settings();
}

}  // namespace cordon
