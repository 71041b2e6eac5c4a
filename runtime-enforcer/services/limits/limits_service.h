#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Adds only the services that the job needs.
void AddLimitsServices(const Job& job, Services& services);

}  // namespace cordon::enforcer
