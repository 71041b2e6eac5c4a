// Implements the requests of termios2.h with the older ones. The request is replaced at syscall
// entry and restored at exit, because a syscall must leave its argument registers unchanged.
#pragma once

#include <sys/types.h>

#include <map>

#include "runtime-enforcer/os/registers.h"

namespace cordon::enforcer::gvisor {

// The first two return whether they have resumed the thread.
class TerminalRequests {
 public:
  // The monitor has allowed `call`, as the workload made it.
  bool OnAllowed(pid_t thread, const CallRegisters& call);
  bool OnSyscallStop(pid_t thread);
  void Forget(pid_t thread) { replaced_.erase(thread); }

 private:
  struct Replaced {
    uint64_t request;
    uint64_t settings;  // The address of the terminal settings.
    bool reads;
    bool entered = false;
  };

  std::map<pid_t, Replaced> replaced_;
};

}  // namespace cordon::enforcer::gvisor
