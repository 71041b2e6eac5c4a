// Holds the gateway, which parses what the workload sends, to its own job.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

// The standard streams become /dev/null.
void KeepOnlyDescriptors(std::vector<int> kept);

// Leaves the process no capability, no file but those beneath `readable`, no socket but TCP and
// UDP, and no way to start a program or to signal or trace another.
llvm::Error Confine(const std::vector<std::string>& readable);

}  // namespace cordon::enforcer
