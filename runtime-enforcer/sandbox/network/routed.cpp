#include "runtime-enforcer/sandbox/network/routed.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <cstring>
#include <vector>

// These clash with the C library's headers unless they come last.
#include <linux/fib_rules.h>
#include <linux/if_tun.h>
#include <linux/ip.h>
#include <linux/rtnetlink.h>

#include "runtime-enforcer/os/netlink.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

// Fixed, so that the address stays valid in a snapshot of the guest.
constexpr std::array<uint8_t, 6> kRouterMac = {0x06, 0x00, 0xc6, 0x12, 0x00, 0x01};
constexpr uint8_t kLinkTable = 100;
constexpr uint32_t kLocalPriority = 30'000;
constexpr IpAddress kLoopbackBlock{false, {127}};

std::string_view Bytes(const IpAddress& address) { return BytesOf(address.bytes).substr(0, 4); }

ifreq Named(const char* interface) {
  ifreq request{};
  std::strncpy(request.ifr_name, interface, IFNAMSIZ - 1);
  return request;
}

// One end of the link. The kernel acts on each message in turn.
class LinkEnd {
 public:
  LinkEnd(int index, const IpAddress& own, const IpAddress& peer)
      : index_(index), own_(own), peer_(peer) {}

  void Raise(std::string_view mac) {
    batch_.Begin(
        RTM_SETLINK, 0,
        BytesOf(ifinfomsg{.ifi_index = index_, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}));
    if (!mac.empty()) batch_.Put(IFLA_ADDRESS, mac);
    batch_.Nest(IFLA_AF_SPEC, [&] {
      batch_.Nest(AF_INET, [&] {
        batch_.Nest(IFLA_INET_CONF, [&] {
          batch_.Put(IPV4_DEVCONF_ROUTE_LOCALNET, BytesOf(uint32_t{1}));
          batch_.Put(IPV4_DEVCONF_ACCEPT_LOCAL, BytesOf(uint32_t{1}));
          batch_.Put(IPV4_DEVCONF_RP_FILTER, BytesOf(uint32_t{0}));
        });
      });
    });
    batch_.Begin(RTM_NEWADDR, NLM_F_CREATE,
                 BytesOf(ifaddrmsg{AF_INET, 32, 0, 0, static_cast<uint32_t>(index_)}));
    batch_.Put(IFA_LOCAL, Bytes(own_));

    // The route goes in the local table, because on the router that table claims every address.
    BeginRoute({.rtm_dst_len = 32, .rtm_table = RT_TABLE_LOCAL, .rtm_scope = RT_SCOPE_LINK});
    batch_.Put(RTA_DST, Bytes(peer_));
    RouteToPeer(kLinkTable);

    // The local table is normally consulted first, so the port rules would never apply. Give it a
    // later priority.
    BeginRule(RTM_NEWRULE, RT_TABLE_LOCAL, kLocalPriority);
    BeginRule(RTM_DELRULE, RT_TABLE_LOCAL, 0);
  }

  void RouteToPeer(uint8_t table) {
    BeginRoute({.rtm_table = table, .rtm_flags = RTNH_F_ONLINK});
    batch_.Put(RTA_GATEWAY, Bytes(peer_));
  }

  void Add(const LoopbackRoute& route, uint8_t protocol = IPPROTO_TCP) {
    // Rules of one priority keep their order.
    BeginRule(RTM_NEWRULE, route.stays ? uint8_t{RT_TABLE_LOCAL} : kLinkTable, 1,
              route.prefix_length);
    batch_.Put(FRA_DST, Bytes(route.block));
    // Matches packets sent from here, and not those that arrive.
    batch_.PutText(FRA_IIFNAME, "lo");
    batch_.Put(FRA_IP_PROTO, BytesOf(protocol));
    // The kernel rejects a range that ends at the last port.
    const auto fit = [](uint16_t port) { return std::clamp<uint16_t>(port, 1, UINT16_MAX - 1); };
    batch_.Put(FRA_DPORT_RANGE,
               BytesOf(fib_rule_port_range{fit(route.ports.first), fit(route.ports.last)}));
  }

  llvm::Error Send(int socket, const char* interface) {
    const int error = batch_.Send(socket);
    return error == 0 ? llvm::Error::success() : SysError("set up the interface", interface, error);
  }

 private:
  void BeginRoute(rtmsg route) {
    route.rtm_family = AF_INET;
    route.rtm_protocol = RTPROT_STATIC;
    route.rtm_type = RTN_UNICAST;
    batch_.Begin(RTM_NEWROUTE, NLM_F_CREATE, BytesOf(route));
    batch_.Put(RTA_OIF, BytesOf(index_));
    batch_.Put(RTA_PREFSRC, Bytes(own_));
  }

  void BeginRule(uint16_t type, uint8_t table, uint32_t priority, uint8_t prefix_length = 0) {
    batch_.Begin(
        type, type == RTM_NEWRULE ? NLM_F_CREATE : 0,
        BytesOf(fib_rule_hdr{
            .family = AF_INET, .dst_len = prefix_length, .table = table, .action = FR_ACT_TO_TBL}));
    batch_.Put(FRA_PRIORITY, BytesOf(priority));
  }

  NetlinkBatch batch_;
  int index_;
  IpAddress own_;
  IpAddress peer_;
};

llvm::Expected<int> IndexOf(int socket, const char* interface) {
  ifreq request = Named(interface);
  if (::ioctl(socket, SIOCGIFINDEX, &request) != 0)
    return SysError("find the interface", interface);
  return request.ifr_ifindex;
}

}  // namespace

bool MakeTap() {
  const UniqueFd device(::open("/dev/net/tun", O_RDWR | O_CLOEXEC));
  ifreq request = Named(kTapName);
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  return device && ::ioctl(device.get(), TUNSETIFF, &request) == 0 &&
         ::ioctl(device.get(), TUNSETOWNER, ::geteuid()) == 0 &&
         ::ioctl(device.get(), TUNSETPERSIST, 1) == 0;
}

llvm::Error ConfigureRouter(int route_socket, const NetworkRules& rules) {
  CORDON_ASSIGN(const int index, IndexOf(route_socket, kTapName));
  LinkEnd end(index, kRouterAddress, kGuestAddress);
  end.Raise(BytesOf(kRouterMac));
  for (const Setting<uint16_t>& port : rules.published)
    end.Add({kLoopbackBlock, 8, {port.value, port.value}});
  return end.Send(route_socket, kTapName);
}

llvm::Error ConfigureGuest(int route_socket, const char* interface,
                           std::span<const LoopbackRoute> routes) {
  CORDON_ASSIGN(const int index, IndexOf(route_socket, interface));
  LinkEnd end(index, kGuestAddress, kRouterAddress);
  end.Raise({});
  end.RouteToPeer(RT_TABLE_MAIN);
  end.Add({kLoopbackBlock, 8, {kDnsPort, kDnsPort}}, IPPROTO_UDP);
  for (const LoopbackRoute& route : routes) end.Add(route);
  return end.Send(route_socket, interface);
}

}  // namespace cordon::enforcer
