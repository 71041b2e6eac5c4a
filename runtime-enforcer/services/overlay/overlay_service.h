#pragma once

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::enforcer {

// The policy's `hide` and `protect` rules, for this caller's folder and home.
llvm::Expected<std::vector<overlay::Guard>> GuardsOf(const Policy& policy);

// Adds nothing that the job does not need.
void AddOverlayServices(const Job& job, Services& services);

}  // namespace cordon::enforcer
