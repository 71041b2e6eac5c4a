#pragma once

#include "runtime-enforcer/run/run.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

// Like Run, and also fills in `report`. The facts about the start are set before the request's own
// services begin, and the rest at the end. After an error, `report` is meaningless.
llvm::Expected<RunResult> RunAndReport(RunRequest request, RunReport& report);

}  // namespace cordon::enforcer
