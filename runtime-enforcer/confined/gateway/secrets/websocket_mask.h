// Masks the messages that a WebSocket server sends, even if a value spans two fragments.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/secrets/frames.h"
#include "runtime-enforcer/confined/gateway/secrets/mask.h"

namespace cordon::enforcer {

class WebSocketMask {
 public:
  explicit WebSocketMask(const ValueFinder& values) : values_(values), mask_(values) {}

  // What to send to the client. A fragmented message may be cut at other places. Absent if a frame
  // is compressed or malformed, after which nothing more may be passed on.
  std::optional<std::string> Feed(std::string_view bytes);

 private:
  bool OnControl(const FrameReader::Piece& piece, std::string& out);
  bool OnData(const FrameReader::Piece& piece, std::string& out);

  const ValueFinder& values_;
  FrameReader frames_{FrameReader::Format::kWebSocket};
  Mask mask_;
  std::string control_;
  bool in_message_ = false;  // A fragmented message has begun, and not ended.
  uint8_t opcode_ = 0;       // For its next fragment.
};

}  // namespace cordon::enforcer
