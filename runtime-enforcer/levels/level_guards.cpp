#include "runtime-enforcer/tiers/level_guards.h"

#include "runtime-enforcer/gvisor/guest_calls.h"
#include "runtime-enforcer/launch/landlock.h"
#include "runtime-enforcer/process/process_guards.h"
#include "runtime-enforcer/supervise/guards.h"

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

// The network is the host's, and there is no Landlock.
std::vector<SyscallRule> LanguageGuards() {
  std::vector<SyscallRule> guards = ProcessGuards(/*landlock_abi=*/0);
  std::erase_if(guards, [](const SyscallRule& guard) {
    return !guard.syscall.starts_with("socket") && guard.syscall != "io_uring_setup";
  });
  return guards;
}

std::vector<SyscallRule> RefusingGuards(const Policy& policy, Isolation level) {
  std::vector<SyscallRule> guards = GuardsAlone(policy, level).guards;
  std::erase_if(guards,
                [](const SyscallRule& guard) { return guard.verdict.action == Action::kTrace; });
  return guards;
}

}  // namespace cordon::enforcer
