// Starts the command of one call, in a session of its own and with the call's mark.
#pragma once

#include <sys/types.h>

#include <optional>

#include "runtime-enforcer/protocols/call_protocol.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::calls {

// The server's ends do not block. With a terminal, `input` and `output` are both its master side.
struct Launched {
  // Whether the child has reported a failure, now or earlier. It closes `report` once that is
  // known.
  bool HasFailed();

  pid_t command = 0;  // 0 if no process was made.
  UniqueFd input;
  UniqueFd output;
  UniqueFd errors;
  UniqueFd inputs_outlet;  // The command's own end of its input. Only for a call that lends.
  UniqueFd report;         // Open while the child may not have reached its execve yet.
  std::optional<Ended> failure;
};

Launched Launch(const Start& start);

}  // namespace cordon::enforcer::calls
