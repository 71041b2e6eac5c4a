// Finds the folder that a policy's `root` names. An image is unpacked once, into the store.
#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Adds nothing if the policy has no `root`.
void AddRootServices(const Job& job, Services& services);

}  // namespace cordon::enforcer
