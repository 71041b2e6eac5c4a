#pragma once

#include <span>
#include <vector>

#include "runtime-enforcer/sandbox/launch_failure.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// A detached, read-only mount of the file at a real path.
UniqueFd ReadOnlyTree(const char* path);

// Makes the file that lies over a hidden one: its content, or else nothing that anyone may open.
bool WriteCoverFile(int folder, const char* name, const MountStep& cover);

// A detached /proc that can be written to. It can be made only while the host's is in sight.
UniqueFd WritableProc();

// A covered file can be removed from any mount namespace that lacks its cover, and newer kernels
// make an empty one without asking Landlock. After this, nothing in or beneath the caller's user
// namespace can make another, nor a detached tree.
bool ForbidMountNamespaces(int writable_proc);

enum class MoreMountNamespaces { kAllow, kForbid };

// Builds the sandbox's root and enters it, leaving no way back to the host's. Runs in init.
// `trees` is scratch space, with an element for each step.
LaunchStatus EnterRoot(const LaunchSpec& spec, std::span<int> trees, MoreMountNamespaces more);

}  // namespace cordon::enforcer
