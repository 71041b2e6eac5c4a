// libseccomp 2.5 loops for ever on some sets of three ordinary rules.
#pragma once

#include <chrono>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

// What `build` returns, from a child process that may use so much processor time.
llvm::Expected<BpfProgram> BuildBounded(std::chrono::milliseconds limit,
                                        llvm::function_ref<llvm::Expected<BpfProgram>()> build);

}  // namespace cordon
