// Takes the set-id bits from files that a run may have made without the monitor's seeing the mode.
#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

// Looks beneath `roots` at the caller's files that have changed since `start`. Returns those that
// had such a bit.
llvm::Expected<std::vector<std::string>> SweepSetIdFiles(const std::vector<std::string>& roots,
                                                         timespec start);

}  // namespace cordon::enforcer
