#include "runtime-enforcer/confined/gateway/publish.h"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <array>
#include <set>

#include "runtime-enforcer/confined/gateway/filter.h"
#include "runtime-enforcer/os/confine.h"
#include "runtime-enforcer/os/socket_address.h"
#include "support/child_process.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxPublishBytes = 64;
constexpr std::chrono::seconds kReplyLimit{10};

bool EnterNamespaceOf(int socket) {
  const UniqueFd network(::ioctl(socket, SIOCGSKNS));
  const UniqueFd user(::ioctl(network.get(), NS_GET_USERNS));
  return user && ::setns(user.get(), CLONE_NEWUSER) == 0 &&
         ::setns(network.get(), CLONE_NEWNET) == 0;
}

// It ends when the gateway's end of the channel closes.
int MakeSockets(UniqueFd channel) {
  KeepOnlyDescriptors({channel.get()});
  Channel<int, bool> requests(std::move(channel), kMaxPublishBytes);
  requests.Await(RawChannel::kForever);
  if (const std::vector<UniqueFd> sockets = requests.TakeDescriptors();
      sockets.empty() || !EnterNamespaceOf(sockets[0].get()) ||
      llvm::errorToBool(ConfineSelf({"the socket maker", {}, GatewayFilter()}))) {
    return 1;
  }
  requests.Send(true);
  while (const std::optional<int> family = requests.Await(RawChannel::kForever)) {
    const UniqueFd socket(::socket(*family, SOCK_STREAM | SOCK_NONBLOCK, 0));
    requests.SendWith(static_cast<bool>(socket),
                      socket ? std::vector{socket.get()} : std::vector<int>());
  }
  return 0;
}

}  // namespace

llvm::Expected<std::vector<PublishedPort>> ListenOnHost(const std::vector<Setting<uint16_t>>& ports,
                                                        gateway::HostPorts host_ports) {
  const bool any_free = host_ports == gateway::HostPorts::kAnyFree;
  std::vector<PublishedPort> published;
  std::set<uint16_t> seen;
  for (const Setting<uint16_t>& port : ports) {
    if (!seen.insert(port.value).second) continue;
    for (const IpAddress& loopback : {kLoopback4, kLoopback6}) {
      if (any_free && loopback.is_ipv6) continue;
      SocketAddress address(loopback, any_free ? 0 : port.value);
      UniqueFd listener(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      const int fd = listener.get();
      const int on = 1;
      if (fd >= 0 && ::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
          ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
          ::bind(fd, address.get(), address.size) == 0 && ::listen(fd, SOMAXCONN) == 0 &&
          ::getsockname(fd, address.get(), &address.size) == 0) {
        published.push_back({port, std::move(listener), address.port()});
      } else if (const int error = errno; !loopback.is_ipv6 || error == EADDRINUSE) {
        return MakeError(
            Printable(port.origin.ToString()) + ": " +
            llvm::toString(SysError("publish the host's port", std::to_string(port.value), error)));
      }
    }
  }
  return published;
}

llvm::Expected<std::unique_ptr<SocketMaker>> SocketMaker::Fork() {
  SocketPair pair = MakeSocketPair();
  if (!pair.near) return SysError("create", "a socket");
  CORDON_ASSIGN(
      ChildProcess child,
      ChildProcess::Fork([&] { return MakeSockets(std::move(pair.far)); },
                         {.group = ChildOptions::Group::kOwnSession, .keep_signals = true}));
  return std::make_unique<SocketMaker>(child.Release(), std::move(pair.near));
}

SocketMaker::SocketMaker(pid_t process, UniqueFd channel)
    : process_(process), channel_(std::move(channel), kMaxPublishBytes) {}

SocketMaker::~SocketMaker() {
  ::shutdown(channel_.fd(), SHUT_RDWR);
  ::waitpid(process_, nullptr, 0);
}

bool SocketMaker::Enter(int socket) {
  return channel_.SendWith(AF_UNSPEC, std::array{socket}) &&
         channel_.Await(kReplyLimit).value_or(false);
}

UniqueFd SocketMaker::Make(int family) {
  channel_.Send(family);
  channel_.Await(kReplyLimit);
  std::vector<UniqueFd> sockets = channel_.TakeDescriptors();
  if (!sockets.empty()) return std::move(sockets.front());
  errno = EAFNOSUPPORT;
  return {};
}

}  // namespace cordon::enforcer
