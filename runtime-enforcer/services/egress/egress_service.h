#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Adds nothing that the job does not need.
void AddEgressServices(const Job& job, Services& services);

bool NeedsGateway(const NetworkRules& rules);

}  // namespace cordon::enforcer
