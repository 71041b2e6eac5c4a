// Stops calls with SECCOMP_RET_TRACE. A signal cannot interrupt such a stop, so a call that is only
// observed returns what it would have, and a denied one always gets its errno.
#pragma once

#include <sys/types.h>

#include <set>

#include "runtime-enforcer/supervise/interceptor.h"

namespace cordon::enforcer {

class Tracer {
 public:
  explicit Tracer(const InterceptContext& context) : context_(context) {}

  // Traces the process and all that it goes on to make. They die with the monitor.
  llvm::Error Attach(pid_t process);

  // Takes each wait status of a traced thread. After an error the thread stays stopped.
  llvm::Error OnStatus(pid_t thread, int status);

 private:
  llvm::Error OnCall(pid_t thread);
  llvm::Error OnSignal(pid_t thread, int signal);
  llvm::Error OnExit(pid_t thread);
  llvm::Error OnCloneReturned(pid_t thread);
  llvm::Error RecordIfDecided(pid_t thread, Action action);

  InterceptContext context_;
  std::set<pid_t> cloning_;  // Threads inside a clone3 that has shown no child yet.
};

// Whether this host lets a process trace a child that is in its own user namespace.
bool CanTrace();

}  // namespace cordon::enforcer
