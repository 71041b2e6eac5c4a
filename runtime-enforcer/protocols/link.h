// A Channel that an event loop serves. The loop passes each message to a receiver, and sends what
// is queued. A link never waits for its peer, and limits how much it queues for one that has
// stopped reading.
#pragma once

#include <poll.h>

#include <functional>
#include <optional>

#include "runtime-enforcer/os/channel.h"
#include "support/error.h"

namespace cordon::enforcer {

template <typename ChannelType>
class Link : public ChannelType {
 public:
  using Receiver = std::function<llvm::Error(typename ChannelType::Incoming&)>;
  using Callback = std::function<llvm::Error()>;

  // `violation` is the error if the peer sends a garbled message or leaves too much unread.
  Link(ChannelType channel, size_t max_unread_bytes, const char* violation)
      : ChannelType(std::move(channel)),
        max_unread_bytes_(max_unread_bytes),
        violation_(violation) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  // `loop` is an EventLoop or a LiveRun. `on_closed` is called after the peer's last message.
  // Without a receiver, the link only sends.
  template <typename Loop>
  void Attach(Loop& loop, Receiver receiver, Callback on_closed = nullptr) {
    receiver_ = std::move(receiver);
    on_closed_ = std::move(on_closed);
    watch_ = [this, &loop](short events) {
      if (events == 0) return loop.Unwatch(this->fd());
      loop.Watch(this->fd(), events, [this] { return OnReady(); });
    };
    Watch();
  }

  void Detach() {
    if (watch_) std::exchange(watch_, nullptr)(0);
  }

  // Sends what fits now, and leaves the rest to the loop. A peer that has gone is not an error
  // here: the loop notices that once it has read the peer's last messages.
  llvm::Error Post(const typename ChannelType::Outgoing& message) {
    this->Send(message);
    Watch();
    return this->queued() > max_unread_bytes_ ? MakeError(violation_) : llvm::Error::success();
  }

  // Reads once, and passes on each whole message. Says whether any bytes came.
  llvm::Expected<bool> Receive() {
    const bool came = this->Fill();
    Watch();
    while (auto message = this->Next()) CORDON_TRY(receiver_(*message));
    if (this->garbled()) return MakeError(violation_);
    return came;
  }

  // Passes on what the peer has sent by now. It is bounded, since the peer may never pause.
  llvm::Error ReceiveWaiting() {
    for (int round = 0; round < 16 && reads(); ++round) {
      CORDON_ASSIGN(const bool came, Receive());
      if (!came) return this->closed() && on_closed_ ? on_closed_() : llvm::Error::success();
    }
    return llvm::Error::success();
  }

 private:
  bool reads() const { return receiver_ && !this->closed(); }

  llvm::Error OnReady() {
    this->Flush();
    Watch();
    if (!reads()) return llvm::Error::success();
    CORDON_TRY(Receive().takeError());
    return this->closed() && on_closed_ ? on_closed_() : llvm::Error::success();
  }

  void Watch() {
    const auto events =
        static_cast<short>((reads() ? POLLIN : 0) | (this->queued() > 0 ? POLLOUT : 0));
    if (watch_ && std::exchange(events_, events) != events) watch_(events);
  }

  size_t max_unread_bytes_;
  const char* violation_;
  Receiver receiver_;
  Callback on_closed_;
  std::function<void(short events)> watch_;
  short events_ = 0;
};

}  // namespace cordon::enforcer
