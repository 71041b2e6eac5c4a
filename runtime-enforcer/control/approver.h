// The operator's command that answers questions. It runs on the host while the workload does, so
// whatever it loads from a `write` mount would let the workload answer, and run code outside.
#pragma once

#include <string>

#include "runtime-enforcer/supervise/service.h"

namespace cordon::enforcer {

// A shell command that runs the approver in `/`, with no folder on its PATH that the workload can
// write. Empty if there is no approver. Refuses one that names a path that the workload can change.
llvm::Expected<std::string> GuardApprover(const Job& job, const Setup& setup);

// The same for an alert's sink, which runs in the current folder if the workload cannot write
// there.
llvm::Expected<std::string> GuardSinkCommand(const Job& job, const std::string& command);

// Refuses a runtime, by its real path, that the workload could replace for later runs.
llvm::Error GuardProgram(const Job& job, const std::string& path);

}  // namespace cordon::enforcer
