// Rolls a detached sandbox back, by starting a new one from a snapshot and stopping the old one.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::snapshot {

// `run` is an id. An empty `word` means the snapshot that the run saved last, or else began from.
// Returns the new run's id. This process takes on the folder, umask and variables that the old run
// was started with.
llvm::Expected<std::string> RollBack(const std::string& run, const std::string& word);

}  // namespace cordon::snapshot
