// Keeps the gateway from passing anything on while the monitor does not yet know whether the
// workload has read a hidden file. See monitor/forwarding_hold.h for the other side.
#pragma once

#include <vector>

#include "support/unique_fd.h"

namespace cordon::enforcer {

void SetHolds(std::vector<UniqueFd> descriptors);

// Call it after a read, and before those bytes go anywhere. It waits for the monitor's checks of
// all that happened before, and returns false if one of them has failed.
bool MayForward();

}  // namespace cordon::enforcer
