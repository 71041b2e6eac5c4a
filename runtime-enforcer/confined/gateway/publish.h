// `publish`: listeners on the host's loopback, and their route into the sandbox.
#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "compiler/policy/network_rules.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/protocols/gateway_protocol.h"
#include "support/error.h"

namespace cordon::enforcer {

struct PublishedPort {
  Setting<uint16_t> port;
  UniqueFd listener;
  uint16_t host_port = 0;
};

// On 127.0.0.1. A port that keeps its number is also on ::1, where the host has that.
llvm::Expected<std::vector<PublishedPort>> ListenOnHost(const std::vector<Setting<uint16_t>>& ports,
                                                        gateway::HostPorts host_ports);

// A socket belongs to the network namespace in which it was made, and the gateway cannot enter the
// sandbox's and come back. So a separate process enters it, and only makes sockets.
class SocketMaker {
 public:
  // Call it before the gateway reads any secret.
  static llvm::Expected<std::unique_ptr<SocketMaker>> Fork();
  SocketMaker(pid_t process, UniqueFd channel);
  ~SocketMaker();

  int channel() const { return channel_.fd(); }

  // `socket` is any socket of the sandbox.
  bool Enter(int socket);
  UniqueFd Make(int family);

 private:
  pid_t process_;
  // The first request carries a socket of the sandbox, and each later one is an address family.
  // A reply says whether the request succeeded, and carries any new socket.
  Channel<bool, int> channel_;
};

}  // namespace cordon::enforcer
