// Where the operator has bound a sink's name, and how one message gets there.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer {

struct SinkMessage {
  std::string json;  // On one line.
  std::string text;  // For a person. Empty for a checkpoint.
};

struct Sink {
  enum class Kind { kStderr, kSyslog, kCommand, kWebhook };

  // No error repeats the binding: a URL or a command may hold a secret.
  static llvm::Expected<Sink> Parse(const std::string& binding);

  // What can be known to be wrong before anything is sent.
  llvm::Error Check() const;

  // Waits for the receiver, so it is only for the sender's process.
  llvm::Error Deliver(const SinkMessage& message) const;

  Kind kind = Kind::kStderr;
  std::string where;  // The socket, the command or the URL.
};

}  // namespace cordon::enforcer
