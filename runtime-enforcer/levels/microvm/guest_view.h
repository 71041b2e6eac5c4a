// One policy's mounts, as level `namespace` resolves them, become two views: the porter's, which
// the host's kernel enforces, and the workload's, which the guest builds from the porter's.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

inline constexpr const char* kPorterPath = "/dev/vm-porter";

// The porter's view has no /proc and no writable tmpfs, and has the program `porter` at
// kPorterPath.
std::vector<MountStep> PorterView(std::vector<MountStep> steps, const std::string& porter);

// The guest's view does not reveal where the files are on the host. `root` is the guest's folder
// for the policy's `root`. The guest adds the covers of its own /proc.
std::vector<MountStep> GuestView(const std::vector<MountStep>& steps, const std::string& root);

// The porter's arguments that say what the guest may cache.
std::vector<std::string> CachingArguments(const std::vector<MountStep>& steps);

}  // namespace cordon::enforcer
