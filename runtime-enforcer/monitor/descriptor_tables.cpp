#include "runtime-enforcer/monitor/descriptor_tables.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <csignal>

#include "runtime-enforcer/os/registers.h"

namespace cordon::enforcer {

// The flags of clone3 are in memory, which another thread can change.
void DescriptorTables::OnCloned(pid_t parent) {
  const std::optional<CallRegisters> call = ReadCallRegisters(parent);
  if (!call || call->number == SYS_clone3 ||
      (call->number == SYS_clone && (call->args[0] & CLONE_FILES) != 0)) {
    is_own_[parent] = false;
    return;
  }
  // The child may have run already. It may have ended, or have shared its table in turn.
  unsigned long child = 0;
  if (::ptrace(PTRACE_GETEVENTMSG, parent, 0, &child) == 0 &&
      ::kill(static_cast<pid_t>(child), 0) == 0) {
    is_own_.try_emplace(static_cast<pid_t>(child), true);
  }
}

bool DescriptorTables::IsOwn(pid_t thread) const {
  const auto found = is_own_.find(thread);
  return found != is_own_.end() && found->second;
}

}  // namespace cordon::enforcer
