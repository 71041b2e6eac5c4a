#include "runtime-enforcer/commands/calls/server_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "runtime-enforcer/os/wire.h"

namespace cordon::enforcer {

llvm::Error ServerLink::TakeOverStreams() {
  // Sockets, because a pipe can be opened again through /proc.
  SocketPair input = MakeSocketPair();
  SocketPair output = MakeSocketPair();
  // The monitor is its only reader, so what does not fit must be dropped.
  std::array<int, 2> notes{};
  if (!input.near || !output.near || ::pipe2(notes.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return SysError("create", "the sandbox's streams");
  notes_.Reset(notes[0]);
  const UniqueFd notes_inlet(notes[1]);
  if (::dup2(input.far.get(), STDIN_FILENO) < 0 || ::dup2(output.far.get(), STDOUT_FILENO) < 0 ||
      ::dup2(notes_inlet.get(), STDERR_FILENO) < 0) {
    return SysError("create", "the sandbox's streams");
  }
  input_ = std::move(input.near);
  output_ = std::move(output.near);
  return llvm::Error::success();
}

void ServerLink::Begin(LiveRun& run, Receiver receiver) {
  run_ = &run;
  receiver_ = std::move(receiver);
  run.Watch(output_.get(), POLLIN, [this] { return Read(); });
  Send({FrameKind::kGreeting, std::string(kCallsGreeting)});
}

void ServerLink::Send(const Frame& frame) {
  unsent_ += frame.Encode();
  Flush();
}

void ServerLink::Flush() {
  const ssize_t sent = SendWithDescriptors(input_.get(), unsent_, {});
  if (sent >= 0 || errno != EAGAIN) unsent_.erase(0, sent >= 0 ? sent : unsent_.size());
  if (unsent_.empty()) return run_->Unwatch(input_.get());
  run_->Watch(input_.get(), POLLOUT, [this] {
    Flush();
    return llvm::Error::success();
  });
}

llvm::Error ServerLink::Read() {
  std::array<char, 2 * kChunkBytes> buffer;
  const ssize_t size = ::recv(output_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) {
    if (size == 0 || errno != EAGAIN) run_->Unwatch(output_.get());  // The run is ending.
    return llvm::Error::success();
  }
  reader_.Append({buffer.data(), static_cast<size_t>(size)});
  while (const std::optional<Frame> frame = reader_.Next()) CORDON_TRY(receiver_(*frame));
  // A server that does not read must not make the monitor grow.
  if (reader_.broken() || unsent_.size() > 4 * kMaxCommandBytes) return Violation();
  return llvm::Error::success();
}

std::string ServerLink::TakeNotes() {
  std::array<char, 64 << 10> buffer;
  const ssize_t size = ::read(notes_.get(), buffer.data(), buffer.size());
  return size > 0 ? std::string(buffer.data(), size) : "";
}

void ServerLink::Close() {
  // Shut down as well, since a process that was forked meanwhile may hold a copy.
  for (UniqueFd* const end : {&input_, &output_}) {
    run_->Unwatch(end->get());
    ::shutdown(end->get(), SHUT_RDWR);
    end->Reset();
  }
}

llvm::Error ServerLink::Violation() {
  return MakeError("the sandbox sent what its call server never would, so it was ended");
}

}  // namespace cordon::enforcer
