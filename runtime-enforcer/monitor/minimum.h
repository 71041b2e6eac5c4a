// Enforces a policy's `minimum` versions.
#pragma once

#include <string>
#include <string_view>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"

namespace cordon::enforcer {

// The dotted numbers in the first line of what a program's --version prints, or in a bare version.
// Empty if there are none, as for a build from an untagged commit.
std::string VersionIn(std::string_view text);

// Refuses a component that is older than the policy asks, or whose version is unknown while the
// policy asks for one. `found` is text that VersionIn accepts.
llvm::Error CheckMinimum(const Policy& policy, Minimum::Component component, std::string_view found,
                         AcceptMissing& accept);

}  // namespace cordon::enforcer
