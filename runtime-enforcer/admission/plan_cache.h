// Keeps proved filters in the store, so that a run need not make them again.
#pragma once

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon::enforcer {

// CompileFilter, with the result cached in the store.
llvm::Expected<BpfProgram> CompileThroughCache(const FilterSpec& spec);

}  // namespace cordon::enforcer
