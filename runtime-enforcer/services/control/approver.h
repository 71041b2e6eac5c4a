// The operator's command that answers questions. It runs on the host while the workload does, so
// whatever it loads from a `write` mount would let the workload answer, and run code outside.
#pragma once

#include <string>

#include "runtime-enforcer/services/control/writable_trees.h"

namespace cordon::enforcer {

// A shell command that runs the approver in `/`, with no folder on its PATH that the workload can
// write. Empty if there is no approver. Refuses one that names a path that the workload can change.
llvm::Expected<std::string> GuardApprover(const Job& job, const Setup& setup);

}  // namespace cordon::enforcer
