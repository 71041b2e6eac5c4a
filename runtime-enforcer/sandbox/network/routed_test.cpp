// Two network namespaces stand for the run's and the guest's, and a thread for the VMM between
// them.
#include "runtime-enforcer/sandbox/network/routed.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <thread>

#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/sandbox/network/capture.h"
#include "runtime-enforcer/testing/network/private_network.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using testing::Must;

// Moves to a new network namespace, and returns the far end of its TAP device.
UniqueFd EnterNamespaceWithTap() {
  REQUIRE(::unshare(CLONE_NEWNET) == 0);
  const UniqueFd socket(::socket(AF_INET, SOCK_DGRAM, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  REQUIRE(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) == 0);
  REQUIRE(MakeTap());
  UniqueFd tap(::open("/dev/net/tun", O_RDWR));
  ifreq request{.ifr_ifrn = {"tap0"}};
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  REQUIRE(::ioctl(tap.get(), TUNSETIFF, &request) == 0);
  return tap;
}

void CarryFrames(const std::stop_token& stop, int left, int right) {
  std::array<char, 2048> frame;
  while (!stop.stop_requested()) {
    std::array<pollfd, 2> ends = {{{left, POLLIN}, {right, POLLIN}}};
    ::poll(ends.data(), ends.size(), 20);
    for (size_t i = 0; i < ends.size(); ++i) {
      const ssize_t size =
          ends[i].revents != 0 ? ::read(ends[i].fd, frame.data(), frame.size()) : 0;
      if (size > 0) std::ignore = ::write(ends[1 - i].fd, frame.data(), size);
    }
  }
}

bool Arrives(const UniqueFd& socket) {
  pollfd watched{socket.get(), POLLIN};
  return ::poll(&watched, 1, 20'000) == 1;
}

SocketAddress At(const char* address, uint16_t port) { return {*IpAddress::Parse(address), port}; }

std::string Text(const SocketAddress& end) {
  return end.address().ToString() + ":" + std::to_string(end.port());
}

UniqueFd Dial(int type, const SocketAddress& to, UniqueFd socket = {}) {
  if (!socket) socket.Reset(::socket(AF_INET, type, 0));
  const timeval patience{20, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return ::connect(socket.get(), to.get(), to.size) == 0 ? std::move(socket) : UniqueFd();
}

TEST_CASE("a guest's traffic reaches the gateway's sockets over a TAP device") {
  if (::access("/dev/net/tun", R_OK | W_OK) != 0) CORDON_SKIP("/dev/net/tun cannot be opened");
  Must(testing::EnterPrivateNetwork(""));
  NetworkRules rules{.published = {{5001}}};
  rules.hosts.push_back(
      {.action = Action::kAllow, .pattern = {.host = "localhost", .ports = PortRange{5000, 5002}}});

  const UniqueFd routers_tap = EnterNamespaceWithTap();
  SocketPair pair = MakeSocketPair();
  REQUIRE(SendCaptureSockets(pair.far.get()));
  RawChannel channel(std::move(pair.near), 0);
  channel.Fill();
  const std::vector<UniqueFd> sockets = channel.TakeDescriptors();
  Must(StartCapture(sockets, rules));
  Must(CaptureGuest(sockets, rules));
  UniqueFd inbound(::socket(AF_INET, SOCK_STREAM, 0));

  const UniqueFd guests_tap = EnterNamespaceWithTap();
  const UniqueFd routes(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_ROUTE));
  Must(ConfigureGuest(routes.get(), kTapName, GuestLoopbackRoutes(rules)));
  const std::jthread vmm(CarryFrames, routers_tap.get(), guests_tap.get());

  for (const SocketAddress& to : {At("198.19.0.7", 443), At("127.0.0.1", 5000),
                                  At("127.0.0.1", 5002), At("198.18.0.1", 22)}) {
    CAPTURE(Text(to));
    const UniqueFd client = Dial(SOCK_STREAM, to);
    REQUIRE(client);
    REQUIRE(Arrives(sockets[kStreams]));
    SocketAddress peer;
    const UniqueFd server(::accept(sockets[kStreams].get(), peer.get(), &peer.size));
    CHECK(Text(OriginalDestination(server.get(), peer).value()) == Text(to));
  }
  CHECK_FALSE(Dial(SOCK_STREAM, At("127.0.0.1", 5003)));  // The rest of the loopback is its own.

  const UniqueFd server(::socket(AF_INET, SOCK_STREAM, 0));
  const SocketAddress published = At("127.0.0.1", 5001);
  REQUIRE(::bind(server.get(), published.get(), published.size) == 0);
  REQUIRE(::listen(server.get(), 2) == 0);
  for (const char* const from : {"127.0.0.1", "198.18.0.1"}) {
    const bool own = std::string_view(from) == "127.0.0.1";
    const UniqueFd client =
        Dial(SOCK_STREAM, published, own ? UniqueFd() : std::exchange(inbound, {}));
    REQUIRE(client);
    REQUIRE(Arrives(server));
    SocketAddress peer;
    const UniqueFd accepted(::accept(server.get(), peer.get(), &peer.size));
    CHECK(peer.address().ToString() == from);
  }

  std::array<char, 2048> bytes{};
  for (const char* const resolver : {"127.0.0.1", "127.0.0.53", "192.0.2.1"}) {
    CAPTURE(resolver);
    const UniqueFd client = Dial(SOCK_DGRAM, At(resolver, 53));
    REQUIRE(::send(client.get(), "?", 1, 0) == 1);
    REQUIRE(Arrives(sockets[kLookups]));
    // As the name server does, it answers from the address that was asked.
    SocketAddress peer;
    alignas(cmsghdr) std::array<char, 128> ancillary{};
    iovec part{bytes.data(), 1};
    msghdr message{peer.get(), peer.size, &part, 1, ancillary.data(), ancillary.size()};
    REQUIRE(::recvmsg(sockets[kLookups].get(), &message, 0) == 1);
    REQUIRE(::sendmsg(sockets[kLookups].get(), &message, 0) == 1);
    CHECK(Arrives(client));
  }

  const UniqueFd client = Dial(SOCK_DGRAM, At("192.0.2.9", 443));
  REQUIRE(::send(client.get(), "?", 1, 0) == 1);
  REQUIRE(Arrives(sockets[kDropped]));
  const ssize_t size = ::recv(sockets[kDropped].get(), bytes.data(), bytes.size(), 0);
  const std::vector<Flow> flows = ParseDropped({bytes.data(), static_cast<size_t>(size)});
  REQUIRE(flows.size() == 1);
  CHECK(Text(flows[0].destination) == "192.0.2.9:443");
  REQUIRE(Arrives(client));
  CHECK(::recv(client.get(), bytes.data(), 1, 0) < 0);
  CHECK(errno == ECONNREFUSED);
}

}  // namespace
}  // namespace cordon::enforcer
