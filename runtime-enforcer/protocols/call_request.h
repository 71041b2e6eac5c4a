// One command that `cordon exec` asks a detached sandbox to run.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct CallRequest {
  // Refuses what is too large for the server or the journal.
  llvm::Error Check() const;

  std::vector<std::string> command;
  std::map<std::string, std::string> labels;
  // If there is one, everything that the call started is killed when the call ends.
  std::optional<std::chrono::milliseconds> time_limit;
  bool in_background = false;  // The call is over once the command has started.
  bool joins_output = false;  // Both streams lead to one file, so they share a pipe and keep order.
};

}  // namespace cordon::enforcer
