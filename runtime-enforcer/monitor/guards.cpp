#include "runtime-enforcer/monitor/guards.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>

namespace cordon::enforcer {

SharedCondition AnyFlag(unsigned index, uint64_t flags) {
  return Negated(OneOf(index, {0}, flags));
}

SharedCondition OneOf(unsigned index, std::initializer_list<uint64_t> values,
                      std::optional<uint64_t> mask) {
  Condition condition{.operand = {.index = index}, .comparison = Comparison::kIn};
  if (mask) condition.operand.mask = Value{*mask};
  for (const uint64_t value : values) condition.values.push_back({value});
  return std::make_shared<const Condition>(std::move(condition));
}

SharedCondition Negated(const SharedCondition& condition) {
  return std::make_shared<const Condition>(
      Condition{.kind = Condition::Kind::kNot, .children = {*condition}});
}

SharedCondition Either(const SharedCondition& one, const SharedCondition& other) {
  return std::make_shared<const Condition>(
      Condition{.kind = Condition::Kind::kOr, .children = {*one, *other}});
}

SharedCondition Both(const SharedCondition& one, const SharedCondition& other) {
  return std::make_shared<const Condition>(
      Condition{.kind = Condition::Kind::kAnd, .children = {*one, *other}});
}

FilterSpec EnforcerFilter(const SyscallRules& rules, FilterMode mode,
                          std::vector<SyscallRule> more) {
  FilterSpec spec{.mode = mode, .rules = rules};
  spec.guards = {{.syscall = "seccomp", .condition = AnyFlag(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)},
                 {.syscall = "ioctl", .condition = OneOf(1, {TIOCSTI, TIOCLINUX})},
                 // vsock reaches the hypervisor and its guests from any network namespace.
                 {.syscall = "socket", .condition = OneOf(0, {AF_VSOCK})}};
  std::ranges::move(more, std::back_inserter(spec.guards));
  if (mode == FilterMode::kTraced) {
    spec.guards.push_back({.syscall = "clone", .condition = AnyFlag(0, CLONE_UNTRACED)});
    // clone3's flags are in memory, so the tracer checks the call's result instead.
    spec.guards.push_back({.syscall = "clone3", .verdict = {Action::kTrace}});
  }
  return spec;
}

const SyscallRule* MatchingGuard(const FilterSpec& spec, const SyscallProbe& probe) {
  const std::optional<std::string_view> name = SyscallName(spec.arch, probe.number);
  const auto found = std::ranges::find_if(spec.guards, [&](const SyscallRule& guard) {
    return guard.syscall == name && Matches(guard, spec.arch, probe.args);
  });
  return found == spec.guards.end() ? nullptr : &*found;
}

std::optional<Origin> GrantOrAskOf(const SyscallRules& rules, std::string_view syscall) {
  std::optional<Origin> grant;
  if (rules.fallback.value.action <= Action::kAsk) grant = rules.fallback.origin;
  for (const SyscallRule& rule : rules.rules) {
    if (rule.syscall != syscall) continue;
    if (rule.verdict.action > Action::kAsk && !rule.condition) return std::nullopt;
    if (rule.verdict.action <= Action::kAsk) grant = rule.origin;
  }
  return grant;
}

std::string_view GuardReason(std::string_view syscall) {
  if (syscall == "seccomp") return "a workload with a seccomp listener could answer for itself";
  if (syscall == "ioctl")
    return "it would type into a terminal, or change a file that is not granted";
  if (syscall == "socket")
    return "it would reach the host; `isolation namespace` can confine all families but AF_VSOCK";
  if (syscall == "ptrace") return "a thread has one tracer, and Cordon is that";
  if (syscall == "unshare") return "in a user namespace, gVisor would not hold the `pids` limit";
  if (syscall.starts_with("clone")) {
    return "the monitor could not see the new process, unless the policy has `allow ptrace`; or at "
           "level gvisor, its user namespace would lift the `pids` limit";
  }
  return "at this level it would reach the host; `isolation namespace` can confine it";
}

}  // namespace cordon::enforcer
