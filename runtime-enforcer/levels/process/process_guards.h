// At level `process` no namespace stands between the workload and the host's network, IPC objects
// and processes, and Landlock does not cover all that changes a file. These guards close those
// gaps.
#pragma once

#include <vector>

#include "compiler/policy/syscall_rules.h"

namespace cordon::enforcer {

std::vector<SyscallRule> ProcessGuards(int landlock_abi);

}  // namespace cordon::enforcer
