#include "runtime-enforcer/os/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include <climits>

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxDescriptors = 16;
constexpr size_t kReadBytes = 64 << 10;

struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

bool WaitFor(int fd, short events, std::chrono::steady_clock::time_point deadline) {
  while (true) {
    const auto now = std::chrono::steady_clock::now();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count();
    if (left <= 0) return false;
    pollfd wait{fd, events};
    const int ready = ::poll(&wait, 1, static_cast<int>(std::min<int64_t>(left, INT_MAX)));
    if (ready > 0 || (ready < 0 && errno != EINTR)) return ready > 0;
  }
}

}  // namespace

SocketPair MakeSocketPair() {
  std::array<int, 2> ends{-1, -1};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

ssize_t SendWithDescriptors(int socket, std::string_view bytes, std::span<const int> descriptors) {
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1};
  Ancillary ancillary;
  descriptors = descriptors.first(std::min(descriptors.size(), kMaxDescriptors));
  if (!descriptors.empty()) {
    header.msg_control = ancillary.bytes.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return ::sendmsg(socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool RawChannel::Write(std::span<const int> descriptors) {
  std::string& bytes = out_.bytes();
  ssize_t sent = 0;
  do {
    sent = carrier_ == Carrier::kSocket ? SendWithDescriptors(fd(), bytes, descriptors)
                                        : ::write(fd(), bytes.data(), bytes.size());
  } while (sent < 0 && errno == EINTR);
  if (sent > 0) {
    bytes.erase(0, sent);
  } else if (sent == 0 || errno != EAGAIN) {
    peer_reads_ = false;
    bytes.clear();
  }
  return sent > 0;
}

// It reads the clock only if it has to wait, because the call server may not be allowed to.
bool RawChannel::Flush(Duration limit) {
  std::optional<Clock::time_point> deadline;
  while (peer_reads_ && queued() > 0) {
    if (Write({}) || !peer_reads_) continue;
    if (!deadline) deadline = Clock::now() + limit;
    if (!WaitFor(fd(), POLLOUT, *deadline)) break;
  }
  if (!peer_reads_) out_.bytes().clear();
  return peer_reads_;
}

ssize_t RawChannel::Receive(std::span<char> buffer) {
  if (carrier_ == Carrier::kStream) return ::read(fd(), buffer.data(), buffer.size());
  iovec part{buffer.data(), buffer.size()};
  Ancillary ancillary;
  msghdr header{nullptr, 0, &part, 1, ancillary.bytes.data(), ancillary.bytes.size()};
  const ssize_t size = ::recvmsg(fd(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  const cmsghdr* const rights = size > 0 ? CMSG_FIRSTHDR(&header) : nullptr;
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    descriptors_.clear();
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      descriptors_.emplace_back(descriptor);
    }
  }
  return size;
}

bool RawChannel::Fill() {
  std::array<char, kReadBytes> buffer;
  const ssize_t size = Receive(buffer);
  if (size > 0) {
    in_.erase(0, std::exchange(taken_, 0));
    in_.append(buffer.data(), size);
  } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
    closed_ = true;
  }
  return size > 0;
}

std::optional<std::string_view> RawChannel::NextFrame() {
  const std::string_view rest = std::string_view(in_).substr(taken_);
  uint32_t length = 0;
  if (garbled_ || rest.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, rest.data(), sizeof length);
  garbled_ = length > max_message_bytes_;
  if (garbled_ || rest.size() - sizeof length < length) return std::nullopt;
  taken_ += sizeof length + length;
  return rest.substr(sizeof length, length);
}

bool RawChannel::AwaitBytes(Clock::time_point deadline) {
  while (!broken() && WaitFor(fd(), queued() > 0 ? POLLIN | POLLOUT : POLLIN, deadline)) {
    Flush();
    if (Fill()) return true;
  }
  return false;
}

}  // namespace cordon::enforcer
