// Before March 2023, gVisor failed `read` and `write` on a blocking socket of the host's with
// EAGAIN where it should have waited. `recv` and `send` do wait, so init makes those calls instead.
//
// A filter cannot tell a socket from a file, and each stop is costly. So only a process that makes
// a blocking socket gets a second filter, which stops its reads and writes and those of its
// children. This does nothing but on x86-64.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <map>
#include <set>

#include "runtime-enforcer/supervise/registers.h"

namespace cordon::enforcer::gvisor {

// Each of these returns whether it has resumed the thread.
class SocketMender {
 public:
  // The monitor has allowed the call.
  bool OnAllowed(pid_t thread, pid_t process, uint32_t syscall);
  // The policy must allow all reads and writes, since the monitor will not see these.
  bool OnCall(pid_t thread, const CallRegisters& call);
  bool OnSyscallStop(pid_t thread);

  void Forget(pid_t thread) {
    replaced_.erase(thread);
    filtered_.erase(thread);
  }

 private:
  struct Replaced {
    user_regs_struct registers;
    bool repeats;  // The thread's own call is still to be made.
  };

  std::map<pid_t, Replaced> replaced_;
  std::set<pid_t> filtered_;
};

}  // namespace cordon::enforcer::gvisor
