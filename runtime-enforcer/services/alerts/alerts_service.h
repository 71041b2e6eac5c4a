#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Adds nothing that the job does not need.
void AddAlertsServices(const Job& job, Services& services);

}  // namespace cordon::enforcer
