#include "runtime-enforcer/confined/gateway/secrets/frames.h"

#include <algorithm>

#include <llvm/ADT/StringRef.h>

namespace cordon::enforcer {
namespace {

// The values of a WebSocket frame's 7-bit length that announce a longer one.
constexpr uint8_t kLength16 = 126;
constexpr uint8_t kLength64 = 127;

uint64_t ReadBigEndian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char c : bytes) number = number << 8 | static_cast<uint8_t>(c);
  return number;
}

std::string BigEndianBytes(uint64_t number, int width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
  return bytes;
}

size_t LongLengthBytes(char second_byte) {
  const uint8_t length = second_byte & 0x7f;
  return length == kLength64 ? 8 : length == kLength16 ? 2 : 0;
}

}  // namespace

std::optional<FrameReader::Format> FrameReader::FormatOf(std::string_view content_type) {
  const std::string type = llvm::StringRef(content_type).lower();
  if (type.starts_with("application/vnd.amazon.eventstream")) return Format::kAwsEvents;
  if (type.starts_with("application/grpc-web-text")) return std::nullopt;
  if (type.starts_with("application/grpc") || type.starts_with("application/connect+"))
    return Format::kGrpc;
  return std::nullopt;
}

size_t FrameReader::HeaderSize() const {
  if (format_ != Format::kWebSocket) return format_ == Format::kGrpc ? 5 : 4;
  if (header_.size() < 2) return 2;
  return 2 + LongLengthBytes(header_[1]) + ((header_[1] & 0x80) != 0 ? 4 : 0);
}

uint64_t FrameReader::PayloadSize() const {
  const std::string_view header = header_;
  if (format_ == Format::kGrpc) return ReadBigEndian(header.substr(1));
  // An event's length counts the length itself.
  if (format_ == Format::kAwsEvents) return std::max<uint64_t>(ReadBigEndian(header), 4) - 4;
  const size_t width = LongLengthBytes(header[1]);
  return width == 0 ? header[1] & 0x7f : ReadBigEndian(header.substr(2, width));
}

std::optional<FrameReader::Piece> FrameReader::Next(std::string_view& input) {
  if (input.empty()) return std::nullopt;
  if (between_frames()) {
    header_.clear();
    has_header_ = false;
  }
  if (!has_header_) {
    for (; header_.size() < HeaderSize(); input.remove_prefix(1)) {
      if (input.empty()) return std::nullopt;
      header_ += input.front();
    }
    has_header_ = true;
    size_ = PayloadSize();
    offset_ = 0;
    if (size_ > 0 && input.empty()) return std::nullopt;
  }
  const std::string_view bytes = input.substr(0, size_ - offset_);
  input.remove_prefix(bytes.size());
  offset_ += bytes.size();
  return Piece{header_, bytes, offset_ - bytes.size(), offset_ == size_};
}

std::string WebSocketHeader(uint8_t flags, uint64_t size) {
  const std::string first(1, static_cast<char>(flags));
  if (size < kLength16) return first + static_cast<char>(size);
  return size <= UINT16_MAX ? first + static_cast<char>(kLength16) + BigEndianBytes(size, 2)
                            : first + static_cast<char>(kLength64) + BigEndianBytes(size, 8);
}

std::string GrpcHeader(uint8_t flags, uint32_t size) {
  return static_cast<char>(flags) + BigEndianBytes(size, 4);
}

}  // namespace cordon::enforcer
