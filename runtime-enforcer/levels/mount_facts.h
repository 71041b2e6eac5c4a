// What each level says and checks of the mounts that it has resolved.
#pragma once

#include <vector>

#include "audit/store/run_facts.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/error.h"

namespace cordon::enforcer {

std::vector<audit::MountFacts> DescribeMounts(const std::vector<MountStep>& steps);

// A link may have changed since the policy was loaded. The steps' sources no longer can.
llvm::Error CheckCeilings(const Policy& policy, const std::vector<MountStep>& steps);

}  // namespace cordon::enforcer
