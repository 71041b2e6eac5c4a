#include "runtime-enforcer/sandbox/network/capture.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <netinet/tcp.h>

#include <set>
#include <tuple>

#include "compiler/policy/network_evaluate.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/os/netlink.h"
#include "runtime-enforcer/sandbox/network/ruleset.h"

namespace cordon::enforcer {
namespace {

// Below 1024, so that it cannot clash with a port of the workload.
constexpr uint16_t kListenerPort = 1;
constexpr uint16_t kLogGroup = 1;
constexpr int kLoopbackIndex = 1;
constexpr int kOriginalDestination = 80;  // SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST.
constexpr int kNatPriority = -100;

bool Enable(int socket, int level, int option, int value = 1) {
  return ::setsockopt(socket, level, option, &value, sizeof value) == 0;
}

// Listens on both families, or only on IPv4 if the kernel has no IPv6.
UniqueFd Listen(int type, uint16_t port) {
  UniqueFd socket(::socket(AF_INET6, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const bool ipv6 = static_cast<bool>(socket);
  if (!ipv6) socket.Reset(::socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int fd = socket.get();
  const SocketAddress any(IpAddress{ipv6}, port);
  if (fd < 0 || ::bind(fd, any.get(), any.size) != 0) return {};
  // A reply must come from whichever address the lookup was sent to.
  const bool ready = type == SOCK_STREAM
                         ? Enable(fd, IPPROTO_TCP, TCP_NODELAY) && ::listen(fd, SOMAXCONN) == 0
                         : Enable(fd, IPPROTO_IP, IP_FREEBIND) &&
                               (ipv6 ? Enable(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO)
                                     : Enable(fd, IPPROTO_IP, IP_PKTINFO));
  return ready ? std::move(socket) : UniqueFd();
}

UniqueFd Netlink(int protocol) {
  return UniqueFd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol));
}

void AddLocalRoute(NetlinkBatch& batch, uint8_t family) {
  batch.Begin(RTM_NEWROUTE, NLM_F_CREATE,
              BytesOf(rtmsg{.rtm_family = family,
                            .rtm_table = RT_TABLE_LOCAL,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = RT_SCOPE_HOST,
                            .rtm_type = RTN_LOCAL}));
  batch.Put(RTA_OIF, BytesOf(kLoopbackIndex));
  if (family == AF_INET) batch.Put(RTA_PREFSRC, AddressBytes(kSandboxAddress));
}

void AcceptOwnAddresses(Ruleset& ruleset, const std::string& chain) {
  for (const auto& block :
       {std::pair{IpAddress{false, {127}}, 8}, {kLoopback6, 128}, {kSandboxAddress, 32}}) {
    ruleset.AddRule(chain, [&] {
      ruleset.IfTo(block.first, block.second);
      ruleset.Decide(NF_ACCEPT);
    });
  }
}

// The parts of the loopback that a grant names: block, prefix length, first and last port.
using HostServices = std::set<std::tuple<IpAddress, unsigned, uint16_t, uint16_t>>;

HostServices FindHostServices(const NetworkRules& rules) {
  HostServices services;
  for (const HostRule& rule : rules.hosts) {
    if (rule.action == Action::kDeny) continue;
    const HostPattern& pattern = rule.pattern;
    std::vector<std::pair<IpAddress, unsigned>> blocks = {{kLoopback4, 32}, {kLoopback6, 128}};
    if (const auto block = IpAddress::Parse(pattern.host))
      blocks = {{*block, pattern.prefix_length}};
    for (const PortRange ports : pattern.ports ? std::vector{*pattern.ports}
                                               : std::vector<PortRange>{{80, 80}, {443, 443}}) {
      for (const auto& [block, length] : blocks) {
        if (Classify(block) == AddressClass::kLoopback &&
            Matches(pattern, rule.action, {.address = block, .port = ports.first})) {
          services.emplace(block, length, ports.first, ports.last);
        }
      }
    }
  }
  return services;
}

void AddRedirects(Ruleset& ruleset, const NetworkRules& rules) {
  const auto add = [&](const std::function<void()>& expressions) {
    ruleset.AddRule("nat", expressions);
  };
  add([&] {
    ruleset.IfProtocol(IPPROTO_TCP, NFT_CMP_NEQ);
    ruleset.Decide(NF_ACCEPT);
  });
  HostServices services = FindHostServices(rules);
  services.insert({{{false, {127}}, 8, kDnsPort, kDnsPort}, {kLoopback6, 128, kDnsPort, kDnsPort}});
  for (const auto& service : services) {
    add([&] {
      ruleset.IfTo(std::get<0>(service), std::get<1>(service));
      ruleset.IfToPorts({std::get<2>(service), std::get<3>(service)});
      // A published port stays with the workload, or a connection to it would loop.
      for (const Setting<uint16_t>& port : rules.published) ruleset.UnlessToPort(port.value);
      ruleset.Redirect(kListenerPort);
    });
  }
  AcceptOwnAddresses(ruleset, "nat");
  add([&] { ruleset.Redirect(kListenerPort); });
}

void AddUdpRefusal(Ruleset& ruleset, const std::string& chain, int verdict) {
  ruleset.AddRule(chain, [&] {
    ruleset.IfProtocol(IPPROTO_TCP);
    ruleset.Decide(NF_ACCEPT);
  });
  AcceptOwnAddresses(ruleset, chain);
  // Every address is local here, so a ping of any host would otherwise get an answer.
  ruleset.AddRule(chain, [&] {
    ruleset.IfProtocol(IPPROTO_UDP, NFT_CMP_NEQ);
    ruleset.Decide(NF_DROP);
  });
  ruleset.AddRule(chain, [&] {
    ruleset.UnlessToPort(kDnsPort);
    ruleset.Log(kLogGroup);
    ruleset.Decide(verdict);
  });
}

int SubscribeToLog(int socket) {
  constexpr uint32_t kHeaderBytes = 64;
  NetlinkBatch batch;
  batch.Begin(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0,
              BytesOf(nfgenmsg{AF_UNSPEC, NFNETLINK_V0, htons(kLogGroup)}));
  batch.Put(NFULA_CFG_CMD, BytesOf(nfulnl_msg_config_cmd{NFULNL_CFG_CMD_BIND}));
  batch.Put(NFULA_CFG_MODE,
            BytesOf(nfulnl_msg_config_mode{htonl(kHeaderBytes), NFULNL_COPY_PACKET}));
  batch.PutBigEndian(NFULA_CFG_QTHRESH, 1);
  return batch.Send(socket);
}

llvm::Error Unavailable(const char* what, int error) {
  if (error == 0) return llvm::Error::success();
  return MakeError(llvm::toString(SysError("set up", what, error)) +
                   "; network rules need the kernel's nf_tables, nft_chain_nat, nft_redir, nft_log "
                   "and nfnetlink_log");
}

std::optional<Flow> ParsePacket(std::string_view packet) {
  if (packet.empty()) return std::nullopt;
  const bool ipv6 = (packet[0] & 0xf0) == 0x60;
  const size_t addresses = ipv6 ? 8 : 12;
  const size_t size = ipv6 ? 16 : 4;
  const size_t udp = ipv6 ? 40 : (packet[0] & 0x0f) * 4;
  if (packet.size() < std::max(addresses + 2 * size, udp + 4)) return std::nullopt;
  const auto end = [&](size_t index) {
    uint16_t port = 0;
    // After an extension header of IPv6 the ports are somewhere else, and are left as 0.
    if (!ipv6 || packet[6] == IPPROTO_UDP)
      std::memcpy(&port, &packet[udp + 2 * index], sizeof port);
    return SocketAddress(FromBytes(&packet[addresses + index * size], ipv6), ntohs(port));
  };
  return Flow{IPPROTO_UDP, end(0), end(1)};
}

// Calls `visit` with the header and the payload of each netlink message or attribute in `bytes`.
template <typename Header, typename Length>
void ForEach(std::string_view bytes, Length Header::* length, auto visit) {
  for (Header header; bytes.size() >= sizeof header;) {
    bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
    const size_t size = header.*length;
    if (size < sizeof header || size > bytes.size()) return;
    visit(header, bytes.substr(sizeof header, size - sizeof header));
    bytes.remove_prefix(std::min<size_t>(NLMSG_ALIGN(size), bytes.size()));
  }
}

}  // namespace

bool SendCaptureSockets(int socket) {
  const std::array<UniqueFd, kCaptureSockets> sockets = {
      Listen(SOCK_STREAM, kListenerPort), Listen(SOCK_DGRAM, kDnsPort),
      Netlink(NETLINK_NETFILTER),         Netlink(NETLINK_ROUTE),
      Netlink(NETLINK_NETFILTER),         Netlink(NETLINK_SOCK_DIAG)};
  std::array<int, kCaptureSockets> descriptors{};
  size_t count = 0;
  while (count < sockets.size() && sockets[count]) {
    descriptors[count] = sockets[count].get();
    ++count;
  }
  // The last socket is optional: without it, events only lack their program.
  return count >= kDiagnosis &&
         SendWithDescriptors(socket, "!", std::span(descriptors).first(count)) == 1;
}

llvm::Error RouteAllToLoopback(int route_socket) {
  NetlinkBatch routes;
  routes.Begin(RTM_NEWADDR, NLM_F_CREATE, BytesOf(ifaddrmsg{AF_INET, 32, 0, 0, kLoopbackIndex}));
  routes.Put(IFA_LOCAL, AddressBytes(kSandboxAddress));
  AddLocalRoute(routes, AF_INET);
  if (const int error = routes.Send(route_socket); error != 0) {
    return SysError("set up", "the sandbox's routes", error);
  }
  // Where IPv6 is switched off this fails, and the workload has IPv4 alone.
  NetlinkBatch ipv6;
  AddLocalRoute(ipv6, AF_INET6);
  ipv6.Send(route_socket);
  return llvm::Error::success();
}

llvm::Error StartCapture(const std::vector<UniqueFd>& sockets, const NetworkRules& rules) {
  CORDON_TRY(RouteAllToLoopback(sockets[kRoutes].get()));
  CORDON_TRY(Unavailable("the sandbox's packet log", SubscribeToLog(sockets[kDropped].get())));
  Ruleset ruleset;
  ruleset.AddTable();
  ruleset.AddChain("nat", "nat", NF_INET_LOCAL_OUT, kNatPriority);
  ruleset.AddChain("filter", "filter", NF_INET_LOCAL_OUT, 0);
  AddRedirects(ruleset, rules);
  // Dropping an outgoing packet gives the sender EPERM at once.
  AddUdpRefusal(ruleset, "filter", NF_DROP);
  return Unavailable("the sandbox's packet rules", ruleset.Commit(sockets[kFilter].get()));
}

llvm::Error CaptureGuest(const std::vector<UniqueFd>& sockets, const NetworkRules& rules) {
  CORDON_TRY(ConfigureRouter(sockets[kRoutes].get(), rules));
  Ruleset ruleset;
  // The name server's replies must leave.
  ruleset.Empty("filter");
  ruleset.AddRule("filter", [&] {
    ruleset.IfTo(kGuestAddress, 32);
    ruleset.Decide(NF_ACCEPT);
  });
  AddUdpRefusal(ruleset, "filter", NF_DROP);
  ruleset.AddChain("guest-nat", "nat", NF_INET_PRE_ROUTING, kNatPriority);
  ruleset.AddRule("guest-nat", [&] {
    ruleset.IfProtocol(IPPROTO_TCP);
    ruleset.Redirect(kListenerPort);
  });
  ruleset.AddChain("guest-filter", "filter", NF_INET_PRE_ROUTING, 0);
  // Nothing listens here, so the sender is told so at once. A drop would leave it waiting.
  AddUdpRefusal(ruleset, "guest-filter", NF_ACCEPT);
  return Unavailable("the guest's packet rules", ruleset.Commit(sockets[kFilter].get()));
}

std::vector<LoopbackRoute> GuestLoopbackRoutes(const NetworkRules& rules) {
  std::vector<LoopbackRoute> routes;
  routes.reserve(rules.published.size());
  for (const Setting<uint16_t>& port : rules.published)
    routes.push_back({{false, {127}}, 8, {port.value, port.value}, /*stays=*/true});
  for (const auto& [block, length, first, last] : FindHostServices(rules)) {
    if (!block.is_ipv6) routes.push_back({block, static_cast<uint8_t>(length), {first, last}});
  }
  routes.push_back({{false, {127}}, 8, {kDnsPort, kDnsPort}});
  return routes;
}

bool GuestCanReach(const NetworkRules& first, const std::vector<HostRule>& later) {
  return std::ranges::includes(FindHostServices(first), FindHostServices({later})) &&
         std::ranges::none_of(later, [](const HostRule& rule) {
           return rule.action != Action::kDeny && rule.pattern.kind == HostPattern::Kind::kIpv6;
         });
}

llvm::Error UpdateCapture(int filter_socket, const NetworkRules& rules) {
  Ruleset ruleset;
  ruleset.Empty("nat");
  AddRedirects(ruleset, rules);
  const int error = ruleset.Commit(filter_socket);
  return error == 0 ? llvm::Error::success()
                    : SysError("change", "the sandbox's packet rules", error);
}

std::optional<SocketAddress> OriginalDestination(int socket, const SocketAddress& peer) {
  SocketAddress destination;
  const int level = peer.address().is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
  if (::getsockopt(socket, level, kOriginalDestination, destination.get(), &destination.size) !=
      0) {
    return std::nullopt;
  }
  return destination;
}

std::vector<Flow> ParseDropped(std::string_view datagram) {
  std::vector<Flow> flows;
  ForEach(datagram, &nlmsghdr::nlmsg_len, [&](const nlmsghdr& message, std::string_view body) {
    if (message.nlmsg_type != (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET)) return;
    body.remove_prefix(std::min(body.size(), sizeof(nfgenmsg)));
    ForEach(body, &nlattr::nla_len, [&](const nlattr& attribute, std::string_view packet) {
      if (attribute.nla_type != NFULA_PAYLOAD) return;
      if (const std::optional<Flow> flow = ParsePacket(packet)) flows.push_back(*flow);
    });
  });
  return flows;
}

}  // namespace cordon::enforcer
