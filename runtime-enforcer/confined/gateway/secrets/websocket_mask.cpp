#include "runtime-enforcer/confined/gateway/secrets/websocket_mask.h"

#include <utility>

namespace cordon::enforcer {
namespace {

// The bits of a frame's first byte.
constexpr uint8_t kFinalFragment = 0x80;
constexpr uint8_t kExtensionBits = 0x70;
constexpr uint8_t kOpcodeBits = 0x0f;
constexpr uint8_t kControlOpcode = 0x08;

constexpr size_t kMaxControlBytes = 125;

}  // namespace

std::optional<std::string> WebSocketMask::Feed(std::string_view bytes) {
  std::string out;
  out.reserve(bytes.size());
  while (const std::optional<FrameReader::Piece> piece = frames_.Next(bytes)) {
    const bool scrambled = (piece->header[1] & 0x80) != 0;  // Only a client may do that.
    if ((piece->header[0] & kExtensionBits) != 0 || scrambled) return std::nullopt;
    const bool is_control = (piece->header[0] & kControlOpcode) != 0;
    if (!(is_control ? OnControl(*piece, out) : OnData(*piece, out))) return std::nullopt;
  }
  return out;
}

bool WebSocketMask::OnControl(const FrameReader::Piece& piece, std::string& out) {
  if ((piece.header[0] & kFinalFragment) == 0 ||
      piece.offset + piece.bytes.size() > kMaxControlBytes)
    return false;
  control_ += piece.bytes;
  if (piece.last) (out += piece.header) += Masked(values_, std::exchange(control_, {}));
  return true;
}

bool WebSocketMask::OnData(const FrameReader::Piece& piece, std::string& out) {
  const uint8_t opcode = piece.header[0] & kOpcodeBits;
  const bool is_final = (piece.header[0] & kFinalFragment) != 0;
  if (piece.offset == 0) {
    if ((opcode == 0) != in_message_) return false;
    if (opcode != 0) opcode_ = opcode;
    in_message_ = !is_final;
  }
  const bool ends = is_final && piece.last;
  const std::string_view masked = ends ? mask_.FeedLast(piece.bytes) : mask_.Feed(piece.bytes);
  if (is_final && opcode != 0) {
    if (piece.offset == 0) out += piece.header;
  } else if (ends || !masked.empty()) {
    out += WebSocketHeader(std::exchange(opcode_, 0) | (ends ? kFinalFragment : 0), masked.size());
  }
  out += masked;
  return true;
}

}  // namespace cordon::enforcer
