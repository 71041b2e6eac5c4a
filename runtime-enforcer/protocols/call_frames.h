// What the monitor and the call server in a detached sandbox say to each other, over the sandbox's
// standard input and output. A frame is a kind, a 32-bit length, and that many bytes.
//
// Each side has at most kWindow chunks of a call's streams on their way, so a slow reader holds its
// writer back and never the channel. Only what a call's pipes hold at its end may exceed that.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace cordon::enforcer {

inline constexpr std::string_view kCallsGreeting = "cordon calls 1";
inline constexpr size_t kChunkBytes = 32 << 10;
inline constexpr size_t kWindow = 4;
inline constexpr size_t kMaxCommandBytes = 1 << 20;

enum class FrameKind : uint8_t {
  // Both ways.
  kGreeting = 1,
  kTaken,  // One chunk has been passed on.
  // To the server. Those that cross the end of a call are dropped.
  kStart,  // A CallMode, and then each word with a NUL after it.
  kInput,  // A chunk. An empty one is the end.
  kKill,
  kQuit,
  // To the monitor.
  kOutput,
  kErrors,
  // Each has one byte, and ends the call.
  kExited,
  kSignaled,
  kNotStarted,  // An errno.
};

enum class CallMode : uint8_t {
  kPlain,       // What the command leaves running lives on.
  kContained,   // It is killed when the command ends.
  kBackground,  // The call is over once the command has started.
};

struct Frame {
  std::string Encode() const {
    const auto length = static_cast<uint32_t>(bytes.size());
    return static_cast<char>(kind) +
           std::string(reinterpret_cast<const char*>(&length), sizeof length) + bytes;
  }

  // As it was sent, so it may be none of the enumerators.
  FrameKind kind = FrameKind::kGreeting;
  std::string bytes;
};

class FrameReader {
 public:
  explicit FrameReader(size_t max_bytes) : max_bytes_(max_bytes) {}

  void Append(std::string_view bytes) { buffer_.erase(0, std::exchange(taken_, 0)) += bytes; }

  std::optional<Frame> Next() {
    constexpr size_t kHeader = 1 + sizeof(uint32_t);
    const std::string_view rest = std::string_view(buffer_).substr(taken_);
    if (rest.size() < kHeader) return std::nullopt;
    uint32_t length = 0;
    std::memcpy(&length, &rest[1], sizeof length);
    broken_ = length > max_bytes_;
    if (broken_ || rest.size() - kHeader < length) return std::nullopt;
    taken_ += kHeader + length;
    return Frame{static_cast<FrameKind>(rest[0]), std::string(rest.substr(kHeader, length))};
  }

  bool broken() const { return broken_; }

 private:
  size_t max_bytes_;
  std::string buffer_;
  size_t taken_ = 0;
  bool broken_ = false;
};

}  // namespace cordon::enforcer
