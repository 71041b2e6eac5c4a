#pragma once

#include <span>
#include <vector>

#include "runtime-enforcer/launch/launch_failure.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// A detached, read-only mount of the file at a real path.
UniqueFd ReadOnlyTree(const char* path);

// Builds the sandbox's root and enters it, leaving no way back to the host's. Runs in init.
// `trees` is scratch space, with an element for each step.
LaunchStatus EnterRoot(const std::vector<MountStep>& steps, std::span<int> trees);

}  // namespace cordon::enforcer
