// Puts a gVisor pipe in front of a host pipe. On a host pipe, gVisor raises no SIGPIPE and does not
// allow opening /dev/stdout.
#pragma once

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <cerrno>
#include <vector>

#include "support/unique_fd.h"

namespace cordon::enforcer::gvisor {

class OutputPipe {
 public:
  // Replaces `stream` with the new pipe's write end. Sets errno on failure.
  bool Insert(UniqueFd& stream) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    from_.Reset(ends[0]);
    to_ = std::exchange(stream, UniqueFd(ends[1]));
    buffer_.resize(kChunkBytes);
    return ::fcntl(from_.get(), F_SETFL, O_NONBLOCK) == 0 &&
           ::fcntl(to_.get(), F_SETFL, O_NONBLOCK) == 0;
  }

  bool is_open() const { return static_cast<bool>(from_); }
  pollfd Wait() const {
    return begin_ == end_ ? pollfd{from_.get(), POLLIN} : pollfd{to_.get(), POLLOUT};
  }

  // Never waits. False if nothing could be read.
  bool Advance() {
    if (begin_ == end_) {
      const ssize_t size = ::read(from_.get(), buffer_.data(), buffer_.size());
      if (size == 0) *this = {};
      if (size <= 0) return false;
      begin_ = 0;
      end_ = size;
    }
    const ssize_t size = ::write(to_.get(), &buffer_[begin_], end_ - begin_);
    if (size > 0) begin_ += size;
    if (size < 0 && errno != EAGAIN) *this = {};
    return true;
  }

  // Call it once no writer is left.
  void Drain() {
    while (is_open() && Advance()) {
      if (pollfd room = Wait(); begin_ != end_) ::poll(&room, 1, -1);
    }
  }

 private:
  static constexpr size_t kChunkBytes = 64 << 10;

  UniqueFd from_;
  UniqueFd to_;
  std::vector<char> buffer_;
  size_t begin_ = 0;  // What is still to be written.
  size_t end_ = 0;
};

}  // namespace cordon::enforcer::gvisor
