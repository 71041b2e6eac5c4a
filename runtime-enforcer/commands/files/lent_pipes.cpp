#include "runtime-enforcer/commands/files/lent_pipes.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "runtime-enforcer/protocols/call_protocol.h"

namespace cordon::enforcer::files {
namespace {

using calls::Pipes;

constexpr int kPipeReadBytes = 128 << 10;

}  // namespace

LentPipes::LentPipes(EventLoop& loop, std::vector<UniqueFd> ends, Output output,
                     EventLoop::Callback drained)
    : loop_(loop),
      ends_(std::move(ends)),
      output_(std::move(output)),
      drained_(std::move(drained)) {
  ends_.resize(Pipes::kCount);
  PauseOutput(false);
}

LentPipes::~LentPipes() {
  for (const auto index : {Pipes::kInput, Pipes::kOutput}) loop_.Unwatch(ends_[index].get());
}

void LentPipes::Write(std::string_view bytes) {
  if (is_closing_) return;
  unwritten_ += bytes;
  Flush();
}

void LentPipes::CloseInput() {
  is_closing_ = true;
  Flush();
}

// We hold the pipe's other end too, so a process that has gone causes no SIGPIPE here.
void LentPipes::Flush() {
  UniqueFd& inlet = ends_[Pipes::kInput];
  const ssize_t size =
      unwritten_.empty() ? 0 : ::write(inlet.get(), unwritten_.data(), unwritten());
  if (size > 0) {
    unwritten_.erase(0, size);
    bulk_input_.Moved(size, inlet.get(), inlet.get());
  }
  if (unwritten_.empty()) {
    if (std::exchange(awaits_room_, false)) loop_.Unwatch(inlet.get());
    if (is_closing_) inlet.Reset();
  } else if (!std::exchange(awaits_room_, true)) {
    loop_.Watch(inlet.get(), POLLOUT, [this] {
      Flush();
      return unwritten_.empty() ? drained_() : llvm::Error::success();
    });
  }
}

void LentPipes::PauseOutput(bool paused) {
  const int source = ends_[Pipes::kOutput].get();
  if (paused) return loop_.Unwatch(source);
  loop_.Watch(source, POLLIN, [this] { return PassOutput(); });
}

llvm::Error LentPipes::PassOutput() {
  UniqueFd& source = ends_[Pipes::kOutput];
  std::array<char, kPipeReadBytes> buffer;
  const ssize_t size = ::read(source.get(), buffer.data(), buffer.size());
  if (size > 0) {
    bulk_output_.Moved(size, source.get(), source.get());
    return output_({buffer.data(), static_cast<size_t>(size)});
  }
  if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
    loop_.Unwatch(source.get());
    source.Reset();
  }
  return llvm::Error::success();
}

llvm::Error LentPipes::Drain() {
  int left = 0;
  ::ioctl(ends_[Pipes::kOutput].get(), FIONREAD, &left);
  for (; left > 0; left -= kPipeReadBytes) CORDON_TRY(PassOutput());
  return llvm::Error::success();
}

}  // namespace cordon::enforcer::files
