// Keeps proved filters in the store, so that a run need not make them again.
#pragma once

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon::enforcer {

// CompileFilter.
llvm::Expected<BpfProgram> CompileThroughCache(const FilterSpec& spec);

}  // namespace cordon::enforcer
