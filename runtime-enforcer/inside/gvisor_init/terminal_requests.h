// Serves the requests of termios2.h by the older ones. The request is replaced on the way into the
// call. On the way out it is put back, because a call must leave its arguments as they were.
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
    uint64_t settings;  // Their address.
    bool reads;
    bool entered = false;
  };

  std::map<pid_t, Replaced> replaced_;
};

}  // namespace cordon::enforcer::gvisor
