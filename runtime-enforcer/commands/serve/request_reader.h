// Splits a client's bytes into requests. It is safe on any bytes, and holds at most one request.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/commands/serve/requests.h"

namespace cordon::enforcer::serve {

class RequestReader {
 public:
  static constexpr size_t kMaxLineBytes = 8 << 20;
  static constexpr size_t kMaxPayloadBytes = 16 << 20;

  // Consumes `bytes` up to the end of the next request, or all of them if that has yet to come.
  // After an error, nothing more can be read.
  llvm::Expected<std::optional<Request>> Take(std::string_view& bytes);

 private:
  llvm::Error TakeLine(std::string_view& bytes);

  std::string line_;
  std::optional<RequestLine> parsed_;  // Its `payload_bytes` counts down.
};

}  // namespace cordon::enforcer::serve
