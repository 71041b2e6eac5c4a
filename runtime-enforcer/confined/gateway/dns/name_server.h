// Takes the workload's lookups over UDP and TCP, and sends their replies.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "runtime-enforcer/confined/gateway/dns/lookups.h"

namespace cordon::enforcer {

class NameServer {
 public:
  explicit NameServer(GatewayContext& context);

  void Listen(UniqueFd socket);

  // False if no datagram was waiting.
  bool ServeOne();

  // Serves a TCP connection that was meant for port 53.
  void ServeStream(UniqueFd socket, const Flow& flow);

  Lookups& lookups() { return lookups_; }
  const std::string* NameOf(const IpAddress& address) const { return lookups_.NameOf(address); }

 private:
  class Caller;
  struct Sender {
    Flow flow;
    std::string ancillary;  // Says which address the lookup was sent to.
  };

  void Reply(const std::string& reply, const Sender& sender) const;

  GatewayContext& context_;
  Lookups lookups_;
  UniqueFd socket_;
  Trigger readable_;
  std::deque<std::shared_ptr<Caller>> callers_;  // The oldest is dropped if there are too many.
};

}  // namespace cordon::enforcer
