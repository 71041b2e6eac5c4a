// Enforces `until read`. The gateway forwards nothing while an open of a watched file is still to
// be looked at, and it is told of a lapse before it goes on.
#pragma once

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer {

// Adds a service if the policy has an `until read`. `steps` are the sandbox's mounts and covers.
llvm::Error AddLapseService(const Policy& policy, const Host& host, const MountTable& table,
                            const std::vector<MountStep>& steps, Services& services);

}  // namespace cordon::enforcer
