#pragma once

#include "compiler/policy/feature.h"
#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon::enforcer {

// How stopped calls reach a monitor that shares the workload's kernel. `can_trace` is asked only if
// the policy leaves ptrace to the monitor.
llvm::Expected<FilterMode> ChooseMode(const Policy& policy, AcceptMissing& accept,
                                      bool (*can_trace)());

}  // namespace cordon::enforcer
