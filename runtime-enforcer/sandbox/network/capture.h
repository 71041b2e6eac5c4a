// Brings the workload's traffic to the gateway's sockets, inside the sandbox's network namespace.
//
// Every address is routed to the loopback, nftables redirects TCP to one listener, and UDP other
// than DNS is logged and dropped. These rules are not what confines the workload: the namespace has
// no interface that leads out, so a workload that undoes these rules only cuts itself off.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/policy/network_rules.h"
#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/sandbox/network/routed.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// The sandbox's own address. getaddrinfo with AI_ADDRCONFIG wants one besides 127.0.0.1.
inline constexpr IpAddress kSandboxAddress = kRouterAddress;

// In the order in which init sends them. The gateway gets the first three.
enum CaptureSocket { kStreams, kLookups, kDropped, kRoutes, kFilter, kDiagnosis, kCaptureSockets };

// Runs in init, and does not allocate. Sets errno on failure.
bool SendCaptureSockets(int socket);

llvm::Error RouteAllToLoopback(int route_socket);

// These run in the monitor, which owns the namespace and so may configure it through its sockets.
llvm::Error StartCapture(const std::vector<UniqueFd>& sockets, const NetworkRules& rules);
// Call it after StartCapture and MakeTap. It captures what a guest sends over its link.
llvm::Error CaptureGuest(const std::vector<UniqueFd>& sockets, const NetworkRules& rules);
// The parts of the guest's loopback that are the host's, for ConfigureGuest.
std::vector<LoopbackRoute> GuestLoopbackRoutes(const NetworkRules& rules);
// Whether a guest whose routes were made for `first` has a way to all that `later` grants.
bool GuestCanReach(const NetworkRules& first, const std::vector<HostRule>& later);
// Updates the rules for which loopback ports lead to the host. The change is atomic.
llvm::Error UpdateCapture(int filter_socket, const NetworkRules& rules);

// Where a redirected connection was meant to go.
std::optional<SocketAddress> OriginalDestination(int socket, const SocketAddress& peer);

// The UDP packets in a datagram from the kDropped socket.
std::vector<Flow> ParseDropped(std::string_view datagram);

}  // namespace cordon::enforcer
