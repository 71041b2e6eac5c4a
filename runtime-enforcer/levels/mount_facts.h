// Describes and checks the mounts that a level has resolved.
#pragma once

#include <vector>

#include "audit/store/run_facts.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/error.h"

namespace cordon::enforcer {

std::vector<audit::MountFacts> DescribeMounts(const std::vector<MountStep>& steps);

// A link may have changed since the policy was loaded, but the steps' sources are now fixed.
llvm::Error CheckCeilings(const Policy& policy, const std::vector<MountStep>& steps);

}  // namespace cordon::enforcer
