// Finds the host's Unix sockets inside the sandbox's mounts, for kernels whose Landlock cannot
// refuse a connection to them. Searching every mount would cost more than the whole start, so it
// looks where the kernel says that sockets are, and at the top of each of the policy's own trees.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer {

inline constexpr int kLandlockAbiForSockets = 9;

// Real host paths, without those that a `socket` rule grants.
llvm::Expected<std::set<std::string>> FindHostSockets(const std::vector<MountStep>& steps,
                                                      const MountTable& table);

}  // namespace cordon::enforcer
