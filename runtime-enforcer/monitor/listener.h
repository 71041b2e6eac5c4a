// Stops calls with SECCOMP_RET_USER_NOTIF, which leaves ptrace to the workload. A signal that comes
// before the monitor has read a call makes it fail with EINTR, unseen and without running.
#pragma once

#include "runtime-enforcer/monitor/interceptor.h"

namespace cordon::enforcer {

struct Notification {
  uint64_t id;
  pid_t thread;
  SyscallProbe probe;
};

// Nothing if the call has been withdrawn since `listener` became ready.
llvm::Expected<std::optional<Notification>> ReceiveNotification(int listener);

// Ends the call with `error`, which may be 0. Without one, the kernel makes the call.
llvm::Error AnswerWith(int listener, const Notification& call, std::optional<int> error);

// Answers the call that is waiting at `listener`.
llvm::Error AnswerNotification(int listener, const InterceptContext& context);

}  // namespace cordon::enforcer
