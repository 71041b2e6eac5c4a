#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Adds only the services that the job needs.
void AddEgressServices(const Job& job, Services& services);

bool NeedsGateway(const NetworkRules& rules);

}  // namespace cordon::enforcer
