#pragma once

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"

namespace cordon::enforcer {

// An error for each rule that level `namespace` cannot enforce and that the user has not waived.
llvm::Error RefuseUnenforced(const Policy& policy, AcceptMissing& accept);

}  // namespace cordon::enforcer
