// Carries the standard streams over the channel, at either end of it. Each has a window of its own,
// so a slow reader holds back only its own writer, and never a signal or an event.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"

namespace cordon::enforcer::vm {

class StreamSet {
 public:
  using Sender = std::function<llvm::Error(const Packet&)>;

  StreamSet(EventLoop& loop, Sender send) : loop_(loop), send_(std::move(send)) {}

  // What is read from `fd` goes to the other end.
  void AddSource(Stream stream, UniqueFd fd);
  // What comes from the other end is written to `fd`, which may be shared and blocking.
  void AddSink(Stream stream, UniqueFd fd);

  // Handles the message if it belongs to a stream, and returns whether it did.
  llvm::Expected<bool> Take(const Packet& packet);

  // Call it once nothing can write to the sources. It sends what is left in them, as far as the
  // windows allow, and returns whether everything was sent.
  llvm::Expected<bool> DrainSources();
  void CloseSource(Stream stream);
  uint64_t Delivered(Stream stream) const { return At(stream).delivered; }
  size_t Undelivered(Stream stream) const { return At(stream).pending.size(); }

 private:
  struct End {
    enum class Role { kNone, kSource, kSink };
    Role role = Role::kNone;
    UniqueFd fd;
    size_t room = 0;      // Used by a source.
    std::string pending;  // The remaining fields are used by a sink.
    uint64_t delivered = 0;
    size_t unreported = 0;
    bool can_block = false;
    bool finished = false;
  };

  End& At(Stream stream) { return ends_.at(static_cast<size_t>(stream)); }
  const End& At(Stream stream) const { return ends_.at(static_cast<size_t>(stream)); }
  void Close(End& end);
  void WatchSource(Stream stream);
  llvm::Expected<bool> Collect(Stream stream);
  llvm::Error Deliver(Stream stream);

  EventLoop& loop_;
  Sender send_;
  std::array<End, kStreamCount> ends_;
};

}  // namespace cordon::enforcer::vm
