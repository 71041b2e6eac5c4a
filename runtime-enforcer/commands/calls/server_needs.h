// The call server runs under the policy, like the rest of the workload.
#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Names each rule under which the server could not work, or could not keep the workload out.
llvm::Error CheckServerNeeds(const Job& job, AcceptMissing& accept);

// Whether an `ask` rule may hold a call's first process before it has executed its command.
bool AsksAboutStart(const SyscallRules& rules);

}  // namespace cordon::enforcer
