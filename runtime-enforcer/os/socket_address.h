// An address and a port, and their form in the kernel's calls.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "compiler/policy/network_evaluate.h"

namespace cordon::enforcer {

inline bool NamesLocalhost(const Endpoint& endpoint) {
  return endpoint.name.empty() ? endpoint.address == kLoopback4 || endpoint.address == kLoopback6
                               : endpoint.name == kLocalhost;
}

inline IpAddress FromBytes(const void* bytes, bool is_ipv6) {
  IpAddress address{is_ipv6};
  std::memcpy(address.bytes.data(), bytes, is_ipv6 ? 16 : 4);
  return address;
}

// Converts an address from a dual-stack socket, where IPv4 addresses are mapped.
inline IpAddress FromIpv6(const in6_addr& address) {
  return IN6_IS_ADDR_V4MAPPED(&address) ? FromBytes(&address.s6_addr[12], false)
                                        : FromBytes(&address, true);
}

class SocketAddress {
 public:
  SocketAddress() = default;
  SocketAddress(const IpAddress& address, uint16_t port) {
    if (address.is_ipv6) {
      storage_.v6 = {AF_INET6, htons(port)};
      std::memcpy(&storage_.v6.sin6_addr, address.bytes.data(), 16);
    } else {
      storage_.v4 = {AF_INET, htons(port)};
      std::memcpy(&storage_.v4.sin_addr, address.bytes.data(), 4);
      size = sizeof storage_.v4;
    }
  }

  sockaddr* get() { return &storage_.any; }
  const sockaddr* get() const { return &storage_.any; }
  int family() const { return storage_.any.sa_family; }

  IpAddress address() const {
    return family() == AF_INET ? FromBytes(&storage_.v4.sin_addr, false)
                               : FromIpv6(storage_.v6.sin6_addr);
  }
  uint16_t port() const { return ntohs(storage_.v4.sin_port); }

  socklen_t size = sizeof(sockaddr_in6);

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } storage_{};
};

// One of the workload's sockets, by its two ends.
struct Flow {
  int protocol = IPPROTO_TCP;
  SocketAddress source;
  SocketAddress destination;
};

}  // namespace cordon::enforcer
