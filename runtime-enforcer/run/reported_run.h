#pragma once

#include "runtime-enforcer/run/run.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

// Run, which also fills in `report`: what is known of the start before the request's own services
// begin, and the rest at the end. After an error `report` says nothing.
llvm::Expected<RunResult> RunAndReport(RunRequest request, RunReport& report);

}  // namespace cordon::enforcer
