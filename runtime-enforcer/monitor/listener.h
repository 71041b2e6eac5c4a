// Stops calls with SECCOMP_RET_USER_NOTIF, which leaves ptrace to the workload. A signal that comes
// before the monitor has read a call makes it fail with EINTR, unseen and without running.
#pragma once

#include "runtime-enforcer/monitor/interceptor.h"

namespace cordon::enforcer {

// Answers the call that is waiting at `listener`.
llvm::Error AnswerNotification(int listener, const InterceptContext& context);

}  // namespace cordon::enforcer
