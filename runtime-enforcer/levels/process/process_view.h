// Enforces a policy's mounts with Landlock alone, as grants of the host's own paths.
#pragma once

#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

// Refuses each rule that needs a namespace. The standard library's tmpfs mounts of /tmp and of the
// home become private folders, named by TMPDIR and HOME, which a service added here removes.
// Returns a kSkeleton for the root, which grants nothing, and then the grants.
llvm::Expected<std::vector<MountStep>> ResolveGrants(const Job& job, Setup& setup, const Host& host,
                                                     int landlock_abi, Services& services);

}  // namespace cordon::enforcer
