// Makes the workload trust the host's certificate authorities, and the run's own.
#pragma once

#include <string>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Mounts `authorities`, which are in PEM, and points kTrustVariables at them, unless the policy
// sets them.
void AddTrust(std::string authorities, Setup& setup);

}  // namespace cordon::enforcer
