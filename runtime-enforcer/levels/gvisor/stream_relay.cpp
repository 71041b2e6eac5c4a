#include "runtime-enforcer/levels/gvisor/stream_relay.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>

#include <climits>

namespace cordon::enforcer::gvisor {
namespace {

constexpr size_t kChunkBytes = 64 << 10;

// Opens a new file description of the same pipe. It fails for another user's pipe.
UniqueFd Reopen(int pipe) {
  const int access = ::fcntl(pipe, F_GETFL) & O_ACCMODE;
  const std::string link = "/proc/self/fd/" + std::to_string(pipe);
  // A named pipe that is opened after its last writer has gone never reports its end to poll.
  if (struct statfs system; ::fstatfs(pipe, &system) != 0 || system.f_type != PIPEFS_MAGIC)
    return {};
  UniqueFd copy(::open(link.c_str(), access | O_NONBLOCK | O_CLOEXEC));
  if (copy) ::fcntl(copy.get(), F_SETFL, 0);
  return copy;
}

}  // namespace

llvm::Error StreamRelay::Adapt(std::vector<UniqueFd>& streams) {
  std::array<struct stat, 3> status{};
  for (int i = 0; i < 3; ++i) {
    UniqueFd& stream = streams[i];
    if (::fstat(stream.get(), &status[i]) != 0) return SysError("examine", "a standard stream");
    const mode_t type = status[i].st_mode & S_IFMT;
    if (i == STDERR_FILENO && status[2].st_dev == status[1].st_dev &&
        status[2].st_ino == status[1].st_ino) {
      stream.Reset(::fcntl(streams[1].get(), F_DUPFD_CLOEXEC, 0));
      joins_output_ = true;
    } else if (i == STDIN_FILENO && type == S_IFREG) {
      input_file_.Reset(::fcntl(stream.get(), F_DUPFD_CLOEXEC, 0));
    } else if (UniqueFd copy = type == S_IFIFO ? Reopen(stream.get()) : UniqueFd()) {
      stream = std::move(copy);
    } else if (type == S_IFCHR && ::isatty(stream.get()) != 0) {
      stream.Reset(::open("/dev/null", O_RDWR | O_CLOEXEC));  // runsc itself passes a terminal.
    } else if (type != S_IFCHR) {
      CORDON_ASSIGN(UniqueFd inner, Carry(std::move(stream), type, i != STDIN_FILENO));
      stream = std::move(inner);
    }
    if (!stream) return SysError("copy", "a standard stream");
  }
  // gVisor sees the pipe's owner as another user, so /dev/stdin would not open. The pipe has no
  // name, so widening its mode exposes nothing.
  if (S_ISFIFO(status[0].st_mode)) ::fchmod(streams[0].get(), 0604);
  return llvm::Error::success();
}

llvm::Expected<UniqueFd> StreamRelay::Carry(UniqueFd stream, mode_t type, bool is_output) {
  std::array<int, 2> ends{};
  // A socket stays a socket: unlike a pipe, it cannot be opened through /proc.
  if ((type == S_IFSOCK ? ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                        : ::pipe2(ends.data(), O_CLOEXEC)) != 0) {
    return SysError("create", "a pipe");
  }
  UniqueFd own(ends[is_output ? 0 : 1]);
  ::fcntl(own.get(), F_SETFL, O_NONBLOCK);
  Channel& channel = channels_.emplace_back(std::move(stream), std::move(own), type, is_output);
  if (is_output) std::swap(channel.from, channel.to);
  Await(channel);
  return UniqueFd(ends[is_output ? 1 : 0]);
}

void StreamRelay::Await(Channel& channel) {
  if (!channel.from) return;
  const bool reads = channel.pending.empty();
  run_.Unwatch((reads ? channel.to : channel.from).get());
  run_.Watch((reads ? channel.from : channel.to).get(), reads ? POLLIN : POLLOUT, [this, &channel] {
    CORDON_TRY(Advance(channel));
    Await(channel);
    return llvm::Error(llvm::Error::success());
  });
}

// Called when the descriptor that `channel` is waiting on is ready.
llvm::Error StreamRelay::Advance(Channel& channel) {
  if (!channel.pending.empty()) return Write(channel);
  std::array<char, kChunkBytes> buffer;
  const ssize_t size = ::read(channel.from.get(), buffer.data(), buffer.size());
  if (size > 0) {
    channel.pending.assign(buffer.data(), size);
  } else if (size == 0 || errno != EAGAIN) {
    Close(channel);
  }
  return llvm::Error::success();
}

llvm::Error StreamRelay::Write(Channel& channel) {
  const int to = channel.to.get();
  size_t count = channel.pending.size();
  if (channel.type == S_IFIFO && channel.is_output) count = std::min<size_t>(count, PIPE_BUF);
  if (channel.type == S_IFREG) {
    const bool appends = (::fcntl(to, F_GETFL) & O_APPEND) != 0;
    const auto offset = static_cast<uint64_t>(::lseek(to, 0, appends ? SEEK_END : SEEK_CUR));
    if (offset >= max_file_size_) {
      Close(channel);
      return too_large_();
    }
    count = std::min(count, max_file_size_ - offset);
  }
  const ssize_t written = channel.type == S_IFSOCK
                              ? ::send(to, channel.pending.data(), count, MSG_DONTWAIT)
                              : ::write(to, channel.pending.data(), count);
  const int error = errno;
  if (written >= 0) {
    channel.pending.erase(0, written);
  } else if (error != EAGAIN) {
    Close(channel);
    // The workload was told that these bytes were written.
    if (channel.type == S_IFREG) return SysError("write", "the workload's output", error);
  }
  return llvm::Error::success();
}

void StreamRelay::Close(Channel& channel) {
  for (UniqueFd* const end : {&channel.from, &channel.to}) {
    run_.Unwatch(end->get());
    end->Reset();
  }
}

llvm::Error StreamRelay::Drain(Channel& channel) {
  while (channel.from && channel.is_output) {
    const bool reads = channel.pending.empty();
    pollfd end = reads ? pollfd{channel.from.get(), POLLIN} : pollfd{channel.to.get(), POLLOUT};
    if (::poll(&end, 1, reads ? 0 : -1) == 0) break;
    CORDON_TRY(Advance(channel));
  }
  Close(channel);
  return llvm::Error::success();
}

llvm::Error StreamRelay::DrainToFiles() {
  for (Channel& channel : channels_) {
    if (channel.type == S_IFREG) CORDON_TRY(Drain(channel));
  }
  return llvm::Error::success();
}

llvm::Error StreamRelay::DrainTheRest() {
  for (Channel& channel : channels_) CORDON_TRY(Drain(channel));
  return llvm::Error::success();
}

uint64_t StreamRelay::input_offset() const {
  return std::max<off_t>(::lseek(input_file_.get(), 0, SEEK_CUR), 0);
}

void StreamRelay::set_input_offset(uint64_t offset) const {
  ::lseek(input_file_.get(), static_cast<off_t>(offset), SEEK_SET);
}

}  // namespace cordon::enforcer::gvisor
