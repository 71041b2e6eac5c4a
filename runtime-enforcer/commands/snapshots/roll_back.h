// Rolls a detached sandbox back, by starting a new one from a snapshot and stopping the old one.
#pragma once

#include <string>

#include "runtime-enforcer/protocols/snapshot_summary.h"
#include "support/error.h"

namespace cordon::snapshot {

struct RolledBack {
  std::string run;  // The new one.
  Summary from;
};

// `run` is an id. An empty `word` means the snapshot that the run saved last, or else began from.
// This process takes on the folder, umask and variables that the old run
// was started with.
llvm::Expected<RolledBack> RollBack(const std::string& run, const std::string& word);

}  // namespace cordon::snapshot
