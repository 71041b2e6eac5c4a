// The link between a guest that has its own TCP/IP stack and the gateway. The run's network
// namespace is the guest's router, and has every other address as its own.
//
// The link carries IPv4. Parts of 127.0.0.0/8 cross it too, chosen by port, so that the resolver,
// `allow "localhost:5432"` and `publish` work as they do without a guest. That takes only routing
// rules, and none of the guest kernel's modules. Nothing in the guest confines: it may send any
// frame, and the gateway still judges each connection.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "compiler/policy/network_address.h"
#include "compiler/policy/network_rules.h"
#include "support/error.h"

namespace cordon::enforcer {

inline constexpr uint16_t kDnsPort = 53;
inline constexpr const char* kTapName = "tap0";
inline constexpr const char* kGuestMac = "06:00:c6:12:00:02";
inline constexpr IpAddress kRouterAddress{false, {198, 18, 0, 1}};
inline constexpr IpAddress kGuestAddress{false, {198, 18, 0, 2}};

// TCP to these ports of this part of the loopback crosses the link, unless `stays`. The first that
// matches decides.
struct LoopbackRoute {
  IpAddress block;
  uint8_t prefix_length = 32;
  PortRange ports;
  bool stays = false;
};

// Makes kTapName for the caller's user to open later. It needs /dev/net/tun, runs in init and does
// not allocate. Sets errno on failure.
bool MakeTap();

// `route_socket` is a NETLINK_ROUTE socket of the namespace that holds the interface.
llvm::Error ConfigureRouter(int route_socket, const NetworkRules& rules);
// `routes` are GuestLoopbackRoutes of the policy's rules.
llvm::Error ConfigureGuest(int route_socket, const char* interface,
                           std::span<const LoopbackRoute> routes);

}  // namespace cordon::enforcer
