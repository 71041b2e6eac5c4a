// Builds a filter under a time limit, because libseccomp 2.5 loops forever on some sets of three
// ordinary rules.
#pragma once

#include <chrono>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

// Runs `build` in a child process with `limit` of CPU time, and returns its result.
llvm::Expected<BpfProgram> BuildBounded(std::chrono::milliseconds limit,
                                        llvm::function_ref<llvm::Expected<BpfProgram>()> build);

}  // namespace cordon
