// Carries typed messages and descriptors between two of our processes. On the wire, a message is a
// 32-bit length and then its value, as support/packing.h encodes it.
//
// This file needs no library, so the static helpers use it too. A sandbox's init cannot allocate,
// and has sandbox/channel.h instead.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/packing.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

struct SocketPair {
  UniqueFd near;
  UniqueFd far;
};

// Both ends are invalid on failure.
SocketPair MakeSocketPair();

// Does not allocate. At most eight descriptors travel with the first byte.
ssize_t SendWithDescriptors(int socket, std::string_view bytes, std::span<const int> descriptors);

enum class Carrier {
  kSocket,  // A Unix stream socket, which can also carry descriptors.
  // Anything, through `read` and `write`, for a process whose filter allows no socket calls. These
  // block unless the descriptor is non-blocking, and they can raise SIGPIPE.
  kStream,
};

// The part of a Channel that does not depend on its messages. Only calls with a time limit wait.
class RawChannel {
 public:
  using Duration = std::chrono::milliseconds;
  static constexpr Duration kForever = std::chrono::hours(24 * 365 * 100);

  // `max_message_bytes` applies to the messages that this end reads.
  RawChannel(UniqueFd fd, size_t max_message_bytes, Carrier carrier = Carrier::kSocket)
      : fd_(std::move(fd)), max_message_bytes_(max_message_bytes), carrier_(carrier) {}

  int fd() const { return fd_.get(); }

  size_t queued() const { return out_.bytes().size(); }
  // Sends as much of the queue as it can within the limit. If the peer no longer reads, it drops
  // the queue and returns false. What that peer sent earlier can still be read.
  bool Flush(Duration limit = {});

  // Reads once, and says whether any bytes came.
  bool Fill();
  // The most recently received descriptors.
  std::vector<UniqueFd> TakeDescriptors() { return std::exchange(descriptors_, {}); }

  bool closed() const { return closed_; }    // Fill has reached the end of the stream.
  bool garbled() const { return garbled_; }  // The peer sent something that is not a message.
  bool broken() const { return closed_ || garbled_; }

 protected:
  using Clock = std::chrono::steady_clock;

  template <typename T>
  void QueueFrame(const T& value) {
    const size_t start = queued();
    out_(uint32_t{0}, value);
    const auto length = static_cast<uint32_t>(queued() - start - sizeof(uint32_t));
    std::memcpy(&out_.bytes()[start], &length, sizeof length);
  }
  // The bytes of the next whole message. They last until the next Fill.
  std::optional<std::string_view> NextFrame();
  void MarkGarbled() { garbled_ = true; }
  // Writes once, and returns whether any bytes were sent.
  bool Write(std::span<const int> descriptors);
  // Waits for more bytes, and sends the queue meanwhile. False if none came.
  bool AwaitBytes(Clock::time_point deadline);

 private:
  ssize_t Receive(std::span<char> buffer);

  UniqueFd fd_;
  size_t max_message_bytes_;
  Carrier carrier_;
  std::string in_;
  size_t taken_ = 0;  // How much of `in_` NextFrame has returned.
  Packer out_;
  std::vector<UniqueFd> descriptors_;
  bool closed_ = false;
  bool garbled_ = false;
  bool peer_reads_ = true;
};

template <typename T>
bool AnyValue(T& /*message*/) {
  return true;
}

// One end of a connection. `In` and `Out` are usually variants, with a struct for each message.
// `kVet` checks what the types cannot say, such as a number's range, and may shorten a text. A
// message that fails it counts as garbled.
template <typename In, typename Out, bool (*kVet)(In&) = AnyValue<In>>
class Channel : public RawChannel {
 public:
  using Incoming = In;
  using Outgoing = Out;
  using RawChannel::RawChannel;

  void Queue(const Out& message) { QueueFrame(message); }

  // Queues the message, and flushes.
  bool Send(const Out& message, Duration limit = {}) {
    Queue(message);
    return Flush(limit);
  }

  // Sends the descriptors at once, with as much of the message as fits. The queue must be empty.
  bool SendWith(const Out& message, std::span<const int> descriptors) {
    Queue(message);
    return Write(descriptors);
  }

  // The next whole message that Fill has read. Nothing follows a garbled one.
  std::optional<In> Next() {
    const std::optional<std::string_view> frame = NextFrame();
    if (!frame) return std::nullopt;
    if (In message{}; Unpack(*frame, message) && kVet(message)) return message;
    MarkGarbled();
    return std::nullopt;
  }

  std::optional<In> Await(Duration limit) {
    const Clock::time_point deadline = Clock::now() + limit;
    while (true) {
      if (std::optional<In> message = Next()) return message;
      if (!AwaitBytes(deadline)) return std::nullopt;
    }
  }
};

}  // namespace cordon::enforcer
