// The call server runs under the policy, like the rest of the workload.
#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Names each rule under which the server could not work, or could not keep the workload out.
llvm::Error CheckServerNeeds(const Job& job, AcceptMissing& accept);

}  // namespace cordon::enforcer
