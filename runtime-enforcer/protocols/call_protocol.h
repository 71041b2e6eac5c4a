// What the monitor and the call server in a detached sandbox say to each other, over the sandbox's
// standard input and output. The server links no library, so what the monitor accepts is in
// call_checks.h.
//
// Each side has at most kWindow chunks of a call's streams in flight, so a slow reader blocks only
// its own writer, and never the channel. The window is exceeded only when a call ends, by what its
// pipes still hold.
//
// Where it can, the monitor instead borrows a call's pipes from the server, and lends them to the
// caller. The streams then pass through neither.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime-enforcer/os/channel.h"

namespace cordon::enforcer::calls {

inline constexpr size_t kChunkBytes = 32 << 10;
inline constexpr size_t kWindow = 4;
inline constexpr size_t kMaxCommandBytes = 1 << 20;
// Allows for each word's length prefix.
inline constexpr size_t kMaxRequestBytes = 8 * kMaxCommandBytes;

// The first message in each direction.
struct Greeting {
  std::string text = "cordon calls 3";

  bool operator==(const Greeting&) const = default;
};
struct Taken {};  // One chunk has been passed on.

struct WindowSize {
  uint16_t rows = 24;
  uint16_t columns = 80;
};

struct Start {
  enum class Mode : uint8_t {
    kPlain,       // Processes that the command leaves behind keep running.
    kContained,   // Processes left behind are killed when the command ends.
    kBackground,  // The call is over once the command has started.
  };

  Mode mode = Mode::kPlain;
  std::vector<std::string> command;
  bool joins_output = false;
  bool lends = false;  // The server answers with Pipes, and leaves the streams alone.
};
struct Input {
  std::string bytes;  // Empty at the end of the input.
};
struct Kill {};
struct Quit {};
struct Borrowed {};  // The monitor has its own copies of the last Pipes.
struct Returned {    // The caller has gone, so the server discards any further output.
  int32_t output = -1;
};

// The server drops a Taken, Input or Kill that arrives after its call has ended.
using ToServer = std::variant<Greeting, Taken, Start, Input, Kill, Quit, Borrowed, Returned>;

struct Output {
  enum class Stream : uint8_t { kOutput, kErrors };

  Stream stream = Stream::kOutput;
  std::string bytes;
};
struct Ended {
  enum class How : uint8_t { kExited, kSignaled, kNotStarted };

  How how = How::kExited;
  uint8_t number = 0;  // The exit status, the signal or the errno.
};

struct Pipes {
  enum Index : uint8_t { kInput, kOutput, kErrors, kInputsOutlet, kCount };

  std::vector<int32_t> descriptors;  // The server's.
};

using ToMonitor = std::variant<Greeting, Taken, Output, Ended, Pipes>;

using ServerEnd = Channel<ToServer, ToMonitor>;

}  // namespace cordon::enforcer::calls
