// What `cordon exec` asks of a detached sandbox's monitor. After the request it sends
// {"input", BYTES}, of which an empty one is the end. It gets {"output", BYTES}, {"errors", BYTES},
// and last {"report", …} or {"error", MESSAGE}. Hanging up cancels the call.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/os/wire.h"
#include "support/error.h"

namespace cordon::enforcer {

struct CallRequest {
  // Refuses what is too large for the server or the journal.
  llvm::Error Check() const;

  Fields ToFields() const;
  static CallRequest Read(FieldReader& reader);

  std::vector<std::string> command;
  std::map<std::string, std::string> labels;
  // With one, nothing that the call started outlives it.
  std::optional<std::chrono::milliseconds> time_limit;
  bool in_background = false;  // The call is over once the command has started.
};

}  // namespace cordon::enforcer
