#include "runtime-enforcer/os/netlink.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace cordon::enforcer {

void NetlinkBatch::Append(std::string_view bytes) {
  bytes_ += bytes;
  bytes_.resize(NLMSG_ALIGN(bytes_.size()));
  const auto length = static_cast<uint32_t>(bytes_.size() - message_);
  std::memcpy(&bytes_[message_], &length, sizeof length);
}

void NetlinkBatch::Begin(uint16_t type, uint16_t flags, std::string_view header) {
  message_ = bytes_.size();
  Append(BytesOf(nlmsghdr{0, type, static_cast<uint16_t>(flags | NLM_F_REQUEST)}));
  Append(header);
}

void NetlinkBatch::Put(uint16_t type, std::string_view bytes) {
  Append(BytesOf(nlattr{static_cast<uint16_t>(sizeof(nlattr) + bytes.size()), type}));
  Append(bytes);
}

void NetlinkBatch::PutBigEndian(uint16_t type, uint32_t value) { Put(type, BytesOf(htonl(value))); }

void NetlinkBatch::Nest(uint16_t type, const std::function<void()>& fill) {
  const size_t start = bytes_.size();
  Put(type | NLA_F_NESTED, "");
  fill();
  const auto length = static_cast<uint16_t>(bytes_.size() - start);
  std::memcpy(&bytes_[start], &length, sizeof length);
}

int NetlinkBatch::Send(int socket) {
  if (::send(socket, bytes_.data(), bytes_.size(), 0) < 0) return errno;
  struct {
    nlmsghdr header;
    int error;
  } reply{};
  int first = 0;
  while (::recv(socket, &reply, sizeof reply, MSG_DONTWAIT) > 0) {
    if (first == 0 && reply.header.nlmsg_type == NLMSG_ERROR) first = -reply.error;
  }
  return first;
}

}  // namespace cordon::enforcer
