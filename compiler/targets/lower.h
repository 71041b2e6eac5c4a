// Lowers a checked policy to the plan that emitters and the enforcer read.
#pragma once

#include <string>

#include "compiler/bpf/compile.h"
#include "compiler/policy/plan.h"
#include "support/error.h"

namespace cordon {

// `spec` says which filter to build; it is emitted and proved here. Fails if the filter is too
// large for the kernel or cannot be proved.
llvm::Expected<Plan> Lower(const Policy& policy, Isolation isolation, FilterSpec spec,
                           FilterBackend backend = FilterBackend::kCordon);

// Same as above, with a filter that CompileFilter already built for `spec`.
Plan Lower(const Policy& policy, Isolation isolation, FilterSpec spec, BpfProgram filter);

// The hex SHA-256 of everything in the plan.
std::string PlanDigest(const Plan& plan);

}  // namespace cordon
