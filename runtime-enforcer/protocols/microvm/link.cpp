#include "runtime-enforcer/protocols/microvm/link.h"

#include <fcntl.h>

#include <array>

namespace cordon::enforcer::vm {

void AwaitFd(int fd, short events) {
  pollfd wait{fd, events};
  ::poll(&wait, 1, -1);
}

llvm::Error Violation() {
  return MakeError("the guest sent what its init never would, so it was ended");
}

Link::Link(UniqueFd fd, size_t max_message_bytes)
    : fd_(std::move(fd)), max_message_bytes_(max_message_bytes) {
  ::fcntl(fd_.get(), F_SETFL, O_NONBLOCK);
}

void Link::Attach(EventLoop& loop, Receiver receiver) {
  loop_ = &loop;
  receiver_ = std::move(receiver);
  Watch();
}

void Link::Watch() {
  if (loop_ == nullptr) return;
  if (closed_) return loop_->Unwatch(fd_.get());
  loop_->Watch(fd_.get(), POLLIN | (out_.empty() ? 0 : POLLOUT), [this] {
    if (!out_.empty()) {
      Flush();
      Watch();
    }
    return Receive().takeError();
  });
}

// A peer that has gone is noticed by reading, after its last words.
void Link::Flush() {
  size_t sent = 0;
  while (sent < out_.size()) {
    const ssize_t count = ::write(fd_.get(), &out_[sent], out_.size() - sent);
    if (count < 0 && errno == EAGAIN) break;
    sent = count <= 0 ? out_.size() : sent + count;
  }
  out_.erase(0, sent);
}

llvm::Error Link::Send(const Packet& packet) {
  const bool was_idle = out_.empty();
  out_ += Encode(packet);
  if (!was_idle) return out_.size() > kMaxHostMessageBytes ? Violation() : llvm::Error::success();
  Flush();
  if (!out_.empty()) Watch();
  return llvm::Error::success();
}

llvm::Error Link::SendAndWait(const Packet& packet) {
  out_ += Encode(packet);
  for (Flush(); !out_.empty(); Flush()) AwaitFd(fd_.get(), POLLOUT);
  return llvm::Error::success();
}

bool Link::Fill() {
  std::array<char, 64 << 10> buffer;
  const ssize_t count = ::read(fd_.get(), buffer.data(), buffer.size());
  if (count > 0) {
    in_.erase(0, std::exchange(taken_, 0));
    in_.append(buffer.data(), count);
  } else if (count == 0 || errno != EAGAIN) {
    closed_ = true;
    Watch();
  }
  return count > 0;
}

llvm::Expected<std::optional<Packet>> Link::Next() {
  Decoded decoded = Decode(std::string_view(in_).substr(taken_), max_message_bytes_);
  if (decoded.broken) return Violation();
  taken_ += decoded.size;
  return std::move(decoded.packet);
}

llvm::Expected<Packet> Link::Await() {
  while (!closed_) {
    CORDON_ASSIGN(std::optional<Packet> packet, Next());
    if (packet) return std::move(*packet);
    AwaitFd(fd_.get(), POLLIN);
    Fill();
  }
  return MakeError("the channel between the guest and the host has closed");
}

llvm::Expected<bool> Link::Receive() {
  const bool came = Fill();
  while (true) {
    CORDON_ASSIGN(std::optional<Packet> packet, Next());
    if (!packet) return came;
    CORDON_TRY(receiver_(*packet));
  }
}

}  // namespace cordon::enforcer::vm
