// One end of a connection that carries the protocol's messages: a socket, or a guest's port.
#pragma once

#include <functional>
#include <string>

#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::vm {

// Waits until `fd` has one of `events`, a hang-up or an error.
void AwaitFd(int fd, short events);

// The other side sent what it never would.
llvm::Error Violation();

// SIGPIPE must be blocked or ignored.
class Link {
 public:
  using Receiver = std::function<llvm::Error(Packet&)>;

  // It makes `fd` non-blocking.
  Link(UniqueFd fd, size_t max_message_bytes);

  // From now on `loop` passes each message to `receiver`, and sends what is queued.
  void Attach(EventLoop& loop, Receiver receiver);

  // Never waits. Toward a guest, which may have stopped reading.
  llvm::Error Send(const Packet& packet);
  // Waits until all has been sent. Toward the host, which sets the pace.
  llvm::Error SendAndWait(const Packet& packet);

  // Waits for one message.
  llvm::Expected<Packet> Await();
  // Reads once, without waiting, and passes on each whole message. Says whether bytes came.
  llvm::Expected<bool> Receive();

  bool closed() const { return closed_; }

 private:
  bool Fill();
  void Flush();
  void Watch();
  llvm::Expected<std::optional<Packet>> Next();

  UniqueFd fd_;
  size_t max_message_bytes_;
  EventLoop* loop_ = nullptr;
  Receiver receiver_;
  std::string in_;
  size_t taken_ = 0;  // Of `in_`.
  std::string out_;
  bool closed_ = false;
};

}  // namespace cordon::enforcer::vm
