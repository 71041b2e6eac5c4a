#pragma once

#include <span>
#include <vector>

#include "runtime-enforcer/launch/launch_failure.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// A detached, read-only mount of the file at a real path.
UniqueFd ReadOnlyTree(const char* path);

// Builds the sandbox's root and enters it, leaving no way back to the host's. Runs in init.
// `trees` is scratch space, with an element for each step. `frame_steps` is as in LaunchSpec.
LaunchStatus EnterRoot(const std::vector<MountStep>& steps, std::span<int> trees,
                       size_t frame_steps = 0);

}  // namespace cordon::enforcer
