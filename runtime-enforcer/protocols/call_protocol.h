// What the monitor and the call server in a detached sandbox say to each other, over the sandbox's
// standard input and output. The server links no library, so what the monitor accepts is in
// call_checks.h.
//
// Calls run side by side, and most messages name one by its number. Each side has at most kWindow
// chunks of a call's streams in flight, so a slow reader blocks only its own writer, and never the
// channel. The window is exceeded only when a call ends, by what its pipes still hold.
//
// Where it can, the monitor instead borrows a call's pipes from the server, and lends them to the
// caller. The streams then pass through neither.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime-enforcer/os/call_mark.h"
#include "runtime-enforcer/os/channel.h"

namespace cordon::enforcer::calls {

inline constexpr size_t kChunkBytes = 32 << 10;
inline constexpr size_t kWindow = 4;
inline constexpr size_t kMaxCalls = 256;  // At once.
// The most that Linux takes for a program's arguments and variables.
inline constexpr size_t kMaxCommandBytes = 6 << 20;
inline constexpr size_t kMaxLabelBytes = 1 << 20;
// Allows for each word's length prefix.
inline constexpr size_t kMaxRequestBytes = 5 * (kMaxCommandBytes + kMaxLabelBytes);

// The first message in each direction.
struct Greeting {
  std::string text = "cordon calls 4";

  bool operator==(const Greeting&) const = default;
};
struct Taken {  // One chunk has been passed on.
  int64_t call = 0;
};

struct WindowSize {
  uint16_t rows = 24;
  uint16_t columns = 80;
};

struct Start {
  int64_t call = 0;
  std::vector<std::string> command;
  std::vector<std::string> variables;  // Each is NAME=VALUE.
  std::string folder;
  std::optional<WindowSize> terminal;
  MarkLimit mark = MarkLimit::kLinux;
  bool is_contained = false;   // Processes left behind are killed when the command ends.
  bool in_background = false;  // The server answers with Started, and discards the output.
  bool has_input = true;
  bool joins_output = false;
  bool lends = false;     // The server answers with Pipes, and leaves the streams alone.
  bool may_wait = false;  // An `ask` rule may hold the child before it has executed the command.
};
struct Input {
  int64_t call = 0;
  std::string bytes;  // Empty at the end of the input. That chunk gets no Taken.
};
struct Kill {
  int64_t call = 0;
};
struct Signal {  // The server answers each with Signalled, in order.
  int64_t call = 0;
  uint8_t number = 0;
};
struct Resize {
  int64_t call = 0;
  WindowSize size;
};
struct Quit {};
struct Borrowed {  // The monitor has its own copies of the call's Pipes.
  int64_t call = 0;
};
struct Returned {  // The caller has gone, so the server discards any further output.
  int64_t call = 0;
};

// The server drops a Taken, Input or Resize that arrives after its call has ended.
using ToServer =
    std::variant<Greeting, Taken, Start, Input, Kill, Signal, Resize, Quit, Borrowed, Returned>;

struct Output {
  enum class Stream : uint8_t { kOutput, kErrors };

  int64_t call = 0;
  Stream stream = Stream::kOutput;
  std::string bytes;
};
struct Started {
  int64_t call = 0;
};
struct Ended {
  // From kNoProcess on, the step at which the command failed to start.
  enum class How : uint8_t { kExited, kSignaled, kNoProcess, kNoTerminal, kNoFolder, kNoProgram };

  int64_t call = 0;
  How how = How::kExited;
  uint8_t number = 0;  // The exit status, the signal or the errno.
};
struct Pipes {
  enum Index : uint8_t { kInput, kOutput, kErrors, kInputsOutlet, kCount };

  int64_t call = 0;
  std::vector<int32_t> descriptors;  // The server's.
};
struct Signalled {
  bool had_process = false;
};
struct Vacant {  // No process is left of this call or of any before it.
  int64_t call = 0;
};

using ToMonitor = std::variant<Greeting, Taken, Output, Started, Ended, Pipes, Signalled, Vacant>;

using ServerEnd = Channel<ToServer, ToMonitor>;

}  // namespace cordon::enforcer::calls
