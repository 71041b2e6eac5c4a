// How the workload comes to trust the host's certificate authorities, and the run's own.
#pragma once

#include <string>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Mounts the host's authorities and `own`, which may be empty, and points kTrustVariables at them,
// unless the policy sets them.
llvm::Error AddTrust(const std::string& own, Setup& setup);

}  // namespace cordon::enforcer
