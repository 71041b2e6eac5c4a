#include "runtime-enforcer/sandbox/channel.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace cordon::enforcer {

bool Send(int socket, const Message& message, int fd) {
  iovec data{const_cast<Message*>(&message), sizeof message};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  if (fd >= 0) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  // Never blocks: a stopped monitor must not make init miss its deadline.
  return ::sendmsg(socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof message;
}

std::optional<Received> Receive(int socket) {
  Received received;
  iovec data{&received.message, sizeof received.message};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(ucred))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  ssize_t size = 0;
  // A peer that exits with unread messages reports ECONNRESET once, ahead of what it had sent.
  do {
    size = ::recvmsg(socket, &header, MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size != sizeof received.message) return std::nullopt;
  for (cmsghdr* item = CMSG_FIRSTHDR(&header); item != nullptr; item = CMSG_NXTHDR(&header, item)) {
    int first = 0;  // The descriptor, or ucred's pid.
    std::memcpy(&first, CMSG_DATA(item), sizeof first);
    if (item->cmsg_type == SCM_RIGHTS) received.fd.Reset(first);
    if (item->cmsg_type == SCM_CREDENTIALS) received.sender = first;
  }
  return received;
}

}  // namespace cordon::enforcer
