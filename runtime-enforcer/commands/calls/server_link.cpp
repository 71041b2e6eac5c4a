#include "runtime-enforcer/commands/calls/server_link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>

namespace cordon::enforcer {
namespace {

// A server that does not read must not make the monitor's memory grow.
constexpr size_t kMaxUnreadInput = calls::kMaxCalls * (calls::kWindow + 1) * calls::kChunkBytes;
constexpr size_t kBacklogBytes = kMaxUnreadInput + calls::kMaxRequestBytes;
constexpr size_t kMaxUnreadBytes = 2 * kBacklogBytes;

}  // namespace

llvm::Error ServerLink::TakeOverStreams() {
  // Sockets, because a pipe can be opened again through /proc.
  SocketPair input = MakeSocketPair();
  SocketPair output = MakeSocketPair();
  // The monitor is the pipe's only reader, so writes that do not fit must be dropped.
  std::array<int, 2> notes{};
  if (!input.near || !output.near || ::pipe2(notes.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return SysError("create", "the sandbox's streams");
  notes_.Reset(notes[0]);
  const UniqueFd notes_inlet(notes[1]);
  if (::dup2(input.far.get(), STDIN_FILENO) < 0 || ::dup2(output.far.get(), STDOUT_FILENO) < 0 ||
      ::dup2(notes_inlet.get(), STDERR_FILENO) < 0) {
    return SysError("create", "the sandbox's streams");
  }
  const char* const violation = calls::kFromServer.violation();
  input_.emplace(calls::MonitorEnd(std::move(input.near), 0), kMaxUnreadBytes, violation);
  output_.emplace(calls::MonitorEnd(std::move(output.near), calls::kMaxBytesToMonitor), 0,
                  violation);
  return llvm::Error::success();
}

llvm::Error ServerLink::Begin(LiveRun& run, Receiver receiver) {
  input_->Attach(run, nullptr);
  output_->Attach(run, std::move(receiver));
  return Send(calls::Greeting{});
}

bool ServerLink::IsBacklogged() const { return input_->queued() > kBacklogBytes; }

void ServerLink::BorrowFrom(pid_t server) {
  server_.Reset(static_cast<int>(::syscall(SYS_pidfd_open, server, 0)));
}

UniqueFd ServerLink::Copy(int descriptor) const {
  return UniqueFd(static_cast<int>(::syscall(SYS_pidfd_getfd, server_.get(), descriptor, 0)));
}

llvm::Expected<std::vector<UniqueFd>> ServerLink::Borrow(const calls::Pipes& pipes) const {
  std::vector<UniqueFd> copies;
  for (const int descriptor : pipes.descriptors) {
    const UniqueFd& copy = copies.emplace_back(Copy(descriptor));
    if (!copy && (errno == ESRCH || errno == EBADF)) return std::vector<UniqueFd>();
    if (!copy) return SysError("borrow", "a call's pipes");
    if (::fcntl(copy.get(), F_GETPIPE_SZ) < 0) return calls::kFromServer.Violation();
  }
  return copies;
}

std::string ServerLink::TakeNotes() {
  std::array<char, 64 << 10> buffer;
  const ssize_t size = ::read(notes_.get(), buffer.data(), buffer.size());
  return size > 0 ? std::string(buffer.data(), size) : "";
}

void ServerLink::Close() {
  // Closing is not enough, because a process that was forked meanwhile may hold a copy.
  for (auto* const end : {&*input_, &*output_}) {
    end->Detach();
    ::shutdown(end->fd(), SHUT_RDWR);
  }
}

}  // namespace cordon::enforcer
