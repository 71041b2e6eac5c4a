// One confined run of a command that is being learned.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/commands/learn/tries.h"

namespace cordon::learn {

struct Round {
  int status = 0;
  bool interrupted = false;
  Tries tries;
};

// Runs `cordon run` under the policy's text, and discards what it wrote to overlays. `watched` has
// the same meaning as in ReadTries.
llvm::Expected<Round> RunRound(const std::string& policy, const std::vector<std::string>& command,
                               const std::string& watched);

}  // namespace cordon::learn
