// Keeps checked policies and proved filters in the store, so that a run need not make them again.
#pragma once

#include <string>

#include "compiler/check/load.h"
#include "compiler/policy/filter_spec.h"

namespace cordon::enforcer {

// LoadPolicy, without the warnings. A bundle, and a policy whose checks look at the host's other
// files (`within`, `under`), are loaded anew each time.
llvm::Expected<LoadedPolicy> LoadThroughCache(const std::string& path, const LoadOptions& options);

// CompileFilter.
llvm::Expected<BpfProgram> CompileThroughCache(const FilterSpec& spec);

}  // namespace cordon::enforcer
