// Drafts a policy for a command by running it in rounds, each a `cordon run` of its own. A round's
// policy is the draft so far, without the rules that a person must review, and with a copy or an
// empty folder in place of each `write`. So the command changes nothing while it is learned.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::learn {

struct LearnRequest {
  std::vector<std::string> command;
  // What the user grants from the first round on.
  std::vector<std::string> reads;
  std::vector<std::string> syscalls;
  std::vector<std::string> hosts;
  size_t max_rounds = 10;
};

struct Learned {
  std::string policy;
  int status = 0;  // The command's exit status in the last round.
};

// The command's standard output goes to standard error, as does a line for each round.
llvm::Expected<Learned> Learn(const LearnRequest& request);

}  // namespace cordon::learn
