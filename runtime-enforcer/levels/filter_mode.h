#pragma once

#include "audit/store/run_facts.h"
#include "compiler/policy/feature.h"
#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon::enforcer {

// How stopped calls reach a monitor that shares the workload's kernel. `can_trace` is asked only if
// the policy leaves ptrace to the monitor.
llvm::Expected<FilterMode> ChooseMode(const Policy& policy, AcceptMissing& accept,
                                      bool (*can_trace)());

// Returns a line for the summary if the policy's grant of ptrace cost the run its file and program
// events, and the user has not waived that. Otherwise empty.
std::string NoteUnobserved(const Policy& policy, const audit::RunStart& start,
                           AcceptMissing& accept);

}  // namespace cordon::enforcer
