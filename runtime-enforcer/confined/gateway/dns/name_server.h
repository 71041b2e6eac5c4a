// Answers the workload's lookups without asking anyone: a permitted name gets a synthetic address,
// from which the gateway recovers the name when a connection arrives.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/dns/dns_message.h"
#include "runtime-enforcer/confined/gateway/gateway_context.h"

namespace cordon::enforcer {

class NameServer {
 public:
  explicit NameServer(GatewayContext& context);

  void Listen(UniqueFd socket);

  // False if no lookup was waiting.
  bool ServeOne();

  // The name behind a synthetic address, or null.
  const std::string* NameOf(const IpAddress& address) const;

 private:
  struct Sender {
    Flow flow;
    std::string ancillary;  // Says which address the lookup was sent to.
  };

  void Answer(const DnsQuery& query, const Sender& sender, Owner owner);
  void Reply(const std::string& reply, const Sender& sender) const;
  std::optional<IpAddress> AddressOf(const std::string& name, bool ipv6);

  GatewayContext& context_;
  UniqueFd socket_;
  Trigger readable_;
  std::deque<std::string> names_;
  std::map<std::string_view, size_t> numbers_;  // Each one's place in `names_`, from 1.
};

}  // namespace cordon::enforcer
