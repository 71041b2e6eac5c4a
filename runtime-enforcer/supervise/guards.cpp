#include "runtime-enforcer/supervise/guards.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>

namespace cordon::enforcer {
namespace {

SyscallRule Refuse(std::string syscall, Operand operand, Comparison comparison,
                   std::vector<Value> values) {
  return {
      .syscall = std::move(syscall),
      .condition = std::make_shared<const Condition>(Condition{
          .operand = std::move(operand), .comparison = comparison, .values = std::move(values)})};
}

SyscallRule RefuseFlag(std::string syscall, unsigned index, uint64_t flag) {
  return Refuse(std::move(syscall), {.index = index, .mask = Value{flag}}, Comparison::kNe, {{0}});
}

}  // namespace

FilterSpec EnforcerFilter(const SyscallRules& rules, FilterMode mode) {
  FilterSpec spec{.mode = mode, .rules = rules};
  spec.guards.push_back(RefuseFlag("seccomp", 1, SECCOMP_FILTER_FLAG_NEW_LISTENER));
  spec.guards.push_back(Refuse("ioctl", {.index = 1}, Comparison::kIn, {{TIOCSTI}, {TIOCLINUX}}));
  if (mode == FilterMode::kTraced) {
    spec.guards.push_back(RefuseFlag("clone", 0, CLONE_UNTRACED));
    // Its flags are in memory, so the tracer checks what came of it instead.
    spec.guards.push_back({.syscall = "clone3", .verdict = {Action::kTrace}});
  }
  return spec;
}

std::string_view GuardReason(std::string_view syscall) {
  if (syscall == "seccomp") return "a workload with a seccomp listener could answer for itself";
  if (syscall == "ioctl") return "a workload may not type into a terminal";
  return "the monitor could not see the new process, unless the policy has `allow ptrace`";
}

}  // namespace cordon::enforcer
