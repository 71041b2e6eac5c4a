#pragma once

#include <span>
#include <vector>

#include "runtime-enforcer/launch/launch_failure.h"

namespace cordon::enforcer {

// Builds the sandbox's root and enters it, leaving no way back to the host's. Runs in init.
// `trees` is scratch space, with an element for each step.
LaunchStatus EnterRoot(const std::vector<MountStep>& steps, std::span<int> trees);

}  // namespace cordon::enforcer
