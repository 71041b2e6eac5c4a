// Cuts a stream into the frames of WebSocket, gRPC or an AWS event stream. It keeps only a frame's
// header, so a frame may be of any size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

class FrameReader {
 public:
  enum class Format { kWebSocket, kGrpc, kAwsEvents };

  // A part of one frame's payload. It is empty only if the whole payload is.
  struct Piece {
    std::string_view header;  // The frame's. It is valid until the next call.
    std::string_view bytes;
    uint64_t offset = 0;  // Of `bytes` in the payload.
    bool last = false;
  };

  // The format of a body of this Content-Type, if it is made of frames.
  static std::optional<Format> FormatOf(std::string_view content_type);

  explicit FrameReader(Format format) : format_(format) {}

  // Consumes bytes from the front of `input`. Absent once it needs more.
  std::optional<Piece> Next(std::string_view& input);

  bool between_frames() const { return header_.empty() || (has_header_ && offset_ == size_); }

 private:
  size_t HeaderSize() const;
  uint64_t PayloadSize() const;

  Format format_;
  std::string header_;
  bool has_header_ = false;
  uint64_t size_ = 0;
  uint64_t offset_ = 0;
};

// The header of a server's frame. `flags` is its first byte.
std::string WebSocketHeader(uint8_t flags, uint64_t size);
std::string GrpcHeader(uint8_t flags, uint32_t size);

}  // namespace cordon::enforcer
