#pragma once

#include "runtime-enforcer/sandbox/child_context.h"

namespace cordon::enforcer {

// The sandbox's process 1. It builds the sandbox, starts the workload, reaps orphans, forwards
// signals and keeps the time limit. When it exits, the kernel ends all that is left inside.
[[noreturn]] void BecomeInit(ChildContext& context);

}  // namespace cordon::enforcer
