// Landlock repeats the mounts' grants, and blocks what mounts cannot: reopening a standard stream
// with more rights, mounting, and reaching the host's Unix sockets inside a mount.
#pragma once

#include <span>

#include "runtime-enforcer/os/landlock.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

// Restricts the calling process, inside the new root. Does not allocate; sets errno on failure.
bool ApplyLandlock(std::span<const MountStep> steps, int abi);

}  // namespace cordon::enforcer
