#include "runtime-enforcer/commands/calls/call_pipes.h"

#include <fcntl.h>
#include <sys/ioctl.h>

namespace cordon::enforcer {
namespace {

constexpr size_t kCopiedBytes = 64 << 10;

bool IsPipe(int fd) { return ::fcntl(fd, F_GETPIPE_SZ) > 0; }

}  // namespace

CallPipes::CallPipes(EventLoop& loop, std::vector<UniqueFd> ends, Show show)
    : loop_(loop), ends_(std::move(ends)), show_(std::move(show)) {
  ends_.resize(calls::Pipes::kCount);
  for (const Stream stream : {Stream::kOutput, Stream::kErrors}) {
    loop_.Watch(EndOf(stream).get(), POLLIN,
                [this, stream] { return PassOutput(stream, kBulkPipeBytes).takeError(); });
  }
  AwaitInput();
}

UniqueFd& CallPipes::EndOf(Stream stream) {
  return ends_[stream == Stream::kOutput ? calls::Pipes::kOutput : calls::Pipes::kErrors];
}

llvm::Expected<size_t> CallPipes::PassOutput(Stream stream, size_t most) {
  UniqueFd& source = EndOf(stream);
  const int sink = stream == Stream::kOutput ? STDOUT_FILENO : STDERR_FILENO;
  ssize_t size = -1;
  if (IsPipe(sink)) {
    pollfd room{sink, POLLOUT};
    ::poll(&room, 1, -1);
    size = ::splice(source.get(), nullptr, sink, nullptr, most, SPLICE_F_NONBLOCK);
  }
  if (size < 0) {  // Copying also finds out why a splice has failed.
    calls::Output output{0, stream, std::string(std::min(most, kCopiedBytes), '\0')};
    size = ::read(source.get(), output.bytes.data(), output.bytes.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    output.bytes.resize(std::max<ssize_t>(size, 0));
    if (size > 0) CORDON_TRY(show_(output));
  }
  if (size > 0) bulk_[static_cast<size_t>(stream)].Moved(size, source.get(), sink);
  if (size > 0) return size;
  loop_.Unwatch(source.get());
  source.Reset();
  return 0;
}

llvm::Error CallPipes::Drain() {
  for (const Stream stream : {Stream::kOutput, Stream::kErrors}) {
    int left = 0;
    ::ioctl(EndOf(stream).get(), FIONREAD, &left);
    while (left > 0) {
      CORDON_ASSIGN(const size_t passed, PassOutput(stream, left));
      left = passed == 0 ? 0 : left - static_cast<int>(passed);
    }
  }
  return llvm::Error::success();
}

void CallPipes::AwaitInput() {
  const UniqueFd& inlet = ends_[calls::Pipes::kInput];
  loop_.Unwatch(input_waits_for_room_ ? STDIN_FILENO : inlet.get());
  loop_.Watch(input_waits_for_room_ ? inlet.get() : STDIN_FILENO,
              input_waits_for_room_ ? POLLOUT : POLLIN, [this] {
                PassInput();
                return llvm::Error::success();
              });
}

// We hold the pipe's other end too, so a command that closes its input causes no SIGPIPE here.
void CallPipes::PassInput() {
  UniqueFd& inlet = ends_[calls::Pipes::kInput];
  ssize_t size = 1;
  if (IsPipe(STDIN_FILENO)) {
    size = ::splice(STDIN_FILENO, nullptr, inlet.get(), nullptr, kBulkPipeBytes, SPLICE_F_NONBLOCK);
    // EAGAIN is about the side for which we did not wait.
    input_waits_for_room_ ^= size < 0;
  } else if (!input_waits_for_room_) {
    unwritten_.resize(kCopiedBytes);
    size = ::read(STDIN_FILENO, unwritten_.data(), unwritten_.size());
    unwritten_.resize(std::max<ssize_t>(size, 0));
  }
  if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
    for (const int fd : {STDIN_FILENO, inlet.get()}) loop_.Unwatch(fd);
    return inlet.Reset();
  }
  if (size > 0) bulk_input_.Moved(size, STDIN_FILENO, inlet.get());
  if (!unwritten_.empty()) {
    const ssize_t written = ::write(inlet.get(), unwritten_.data(), unwritten_.size());
    input_waits_for_room_ = !unwritten_.erase(0, std::max<ssize_t>(written, 0)).empty();
  }
  AwaitInput();
}

}  // namespace cordon::enforcer
