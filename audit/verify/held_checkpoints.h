// Checkpoints that were kept outside the store, to be compared with it.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::audit {

struct HeldCheckpoint {
  std::string source;  // For messages, such as "'held.txt', line 6".
  std::string note;
};

// The file holds signed notes, or the lines that a sink was sent, each perhaps behind a prefix such
// as syslog adds. It is an error if it has no checkpoint, or a damaged one.
llvm::Expected<std::vector<HeldCheckpoint>> ReadHeldCheckpoints(const std::string& path);

}  // namespace cordon::audit
