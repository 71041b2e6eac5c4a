#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Adds only the services that the job needs.
void AddAlertsServices(const Job& job, Services& services);

}  // namespace cordon::enforcer
