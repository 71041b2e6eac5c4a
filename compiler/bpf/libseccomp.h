// The reference back end. Use CompileFilter, which also proves what it emits.
#pragma once

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

llvm::Expected<BpfProgram> EmitWithLibseccomp(const FilterSpec& spec);

}  // namespace cordon
