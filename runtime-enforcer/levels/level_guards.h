// The calls that each level refuses, whatever the policy allows.
#pragma once

#include <vector>

#include "compiler/policy/policy.h"

namespace cordon::enforcer {

// All that a run of the policy on this host would have, without those that only stop a call for the
// monitor. It starts nothing, and takes the host to allow ptrace.
std::vector<SyscallRule> RefusingGuards(const Policy& policy, Isolation level);

}  // namespace cordon::enforcer
