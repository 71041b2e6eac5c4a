// Gives each `keep` of a run its folder in the store, and holds that until the run ends.
#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

void AddKeepServices(const Job& job, Services& services);

}  // namespace cordon::enforcer
