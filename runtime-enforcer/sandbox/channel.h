// The short, fixed list of messages between the monitor and the sandbox's trusted processes: its
// init, and the workload's process until it executes the command. Nothing here allocates.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "runtime-enforcer/sandbox/launch_failure.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

struct Message {
  enum class Kind : int32_t {
    // To the monitor.
    kInitReady,      // With the terminal's master side, if there is a terminal.
    kWorkloadReady,  // `value` indexes LaunchSpec::candidates, or is -1. With that file, if
                     // readable.
    kListener,       // With the filter's listener.
    kStopped,
    kTerminalSignal,  // Only from an outer sandbox. `value` is the signal.
    kEnded,           // `value` is the command's wait status.
    kTimedOut,
    kFailed,
    // To init.
    kStartClock,
    kSignalCommand,  // `value` is the signal.
    kSignalGroup,
  };

  Kind kind = Kind::kFailed;
  int32_t value = 0;
  LaunchFailure failure{.error = 0};
};

struct Received {
  Message message;
  UniqueFd fd;
  pid_t sender = 0;  // In the receiver's pid namespace, on a socket with SO_PASSCRED.
};

bool Send(int socket, const Message& message, int fd = -1);

// Empty once the other side has gone.
std::optional<Received> Receive(int socket);

}  // namespace cordon::enforcer
