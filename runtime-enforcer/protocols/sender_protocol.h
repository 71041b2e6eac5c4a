// What the monitor and the sender of one sink say to each other. The sender answers each message.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "runtime-enforcer/os/channel.h"

namespace cordon::enforcer {

// The destination to which the operator has bound a sink's name.
struct Sink {
  enum class Kind { kStderr, kSyslog, kCommand, kWebhook };

  Kind kind = Kind::kStderr;
  std::string where;  // The socket, the command or the URL.
};

struct SinkMessage {
  std::string json;  // On one line.
  std::string text;  // For a person. Empty for a checkpoint.
};

namespace sender {

inline constexpr size_t kMaxMessageBytes = 131072;
inline constexpr size_t kMaxProblemBytes = 512;

// The first message. The sender hides the store from itself, and checks the sink.
struct Start {
  Sink sink;
  std::string store;
};

struct Answer {
  std::optional<std::string> problem;
};

using ToSender = std::variant<Start, SinkMessage>;
using MonitorEnd = Channel<Answer, ToSender>;
using SenderEnd = Channel<ToSender, Answer>;

}  // namespace sender
}  // namespace cordon::enforcer
