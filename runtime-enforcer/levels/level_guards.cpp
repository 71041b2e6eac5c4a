#include "runtime-enforcer/levels/level_guards.h"

#include "runtime-enforcer/levels/gvisor/guest_calls.h"
#include "runtime-enforcer/levels/language/language_guards.h"
#include "runtime-enforcer/levels/process/process_guards.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/sandbox/landlock.h"

namespace cordon::enforcer {
namespace {

FilterSpec GuardsAlone(const Policy& policy, Isolation level) {
  switch (level) {
    case Isolation::kLanguage:
      return EnforcerFilter({}, FilterMode::kTraced, LanguageGuards());
    case Isolation::kProcess:
      return EnforcerFilter({}, FilterMode::kTraced, ProcessGuards(LandlockAbi()));
    case Isolation::kGvisor:
      return gvisor::GuestFilter(
          {}, {.depth = FileAudit::kOff, .counts_threads = policy.limits.pids.has_value()});
    case Isolation::kNamespace:
    case Isolation::kMicrovm:
      break;
  }
  return EnforcerFilter(
      {}, GrantOf(policy.syscalls, "ptrace") ? FilterMode::kNotified : FilterMode::kTraced);
}

}  // namespace

std::vector<SyscallRule> RefusingGuards(const Policy& policy, Isolation level) {
  std::vector<SyscallRule> guards = GuardsAlone(policy, level).guards;
  std::erase_if(guards,
                [](const SyscallRule& guard) { return guard.verdict.action == Action::kTrace; });
  return guards;
}

}  // namespace cordon::enforcer
