#include "compiler/policy/filter_spec.h"

#include <linux/seccomp.h>

namespace cordon {

uint32_t ReturnValue(const Verdict& verdict, FilterMode mode) {
  const bool alone = mode == FilterMode::kStandalone;
  const uint32_t stop = mode == FilterMode::kNotified ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_TRACE;
  switch (verdict.action) {
    case Action::kAllow:
      return SECCOMP_RET_ALLOW;
    case Action::kLog:
      return alone ? SECCOMP_RET_LOG : stop;
    case Action::kTrace:
      return Notifies(verdict) ? SECCOMP_RET_USER_NOTIF : stop;
    case Action::kAsk:
      return alone ? SECCOMP_RET_ERRNO | EPERM : stop;
    case Action::kDeny:
      return alone || verdict.quiet ? SECCOMP_RET_ERRNO | verdict.error : stop;
    case Action::kTrap:
      return SECCOMP_RET_TRAP;
    case Action::kKillThread:
      return SECCOMP_RET_KILL_THREAD;
    case Action::kKill:
      break;
  }
  return alone ? SECCOMP_RET_KILL_PROCESS : stop;
}

bool LetsRun(uint32_t return_value) {
  return return_value == SECCOMP_RET_ALLOW || return_value == SECCOMP_RET_LOG;
}

std::optional<Origin> GrantOf(const SyscallRules& rules, std::string_view syscall) {
  std::optional<Origin> grant;
  if (LetsRun(rules.fallback.value.action)) grant = rules.fallback.origin;
  for (const SyscallRule& rule : rules.rules) {
    if (rule.syscall != syscall) continue;
    if (LetsRun(rule.verdict.action)) {
      grant = rule.origin;
    } else if (!rule.condition) {
      return std::nullopt;
    }
  }
  return grant;
}

Decision Decide(const FilterSpec& spec, const SyscallProbe& probe) {
  const Decision decision = Decide(spec.rules, spec.arch, probe);
  if (!LetsRun(decision.verdict.action)) return decision;
  const std::optional<std::string_view> name = SyscallName(spec.arch, probe.number);
  for (const SyscallRule& guard : spec.guards) {
    if (guard.syscall == name && Matches(guard, spec.arch, probe.args)) {
      return {guard.verdict, Decision::Reason::kGuard, &guard};
    }
  }
  return decision;
}

}  // namespace cordon
