// The calls that each level refuses, whatever the policy allows.
#pragma once

#include <vector>

#include "compiler/policy/policy.h"

namespace cordon::enforcer {

// The guards that a run of the policy would have on this host, except those that only stop a call
// for the monitor. It starts nothing, and assumes that the host allows ptrace.
std::vector<SyscallRule> RefusingGuards(const Policy& policy, Isolation level);

}  // namespace cordon::enforcer
