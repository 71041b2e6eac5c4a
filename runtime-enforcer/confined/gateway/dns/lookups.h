// Decides, answers and reports the workload's lookups. A lookup of an address goes nowhere: a
// permitted name gets a made-up address, from which the gateway recovers the name when a connection
// arrives. Only SRV and TXT records come from a real name server.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/dns/dns_message.h"
#include "runtime-enforcer/confined/gateway/gateway_context.h"

namespace cordon::enforcer {

class Lookups {
 public:
  using Reply = std::function<void(const std::string& message)>;

  explicit Lookups(GatewayContext& context);

  // Calls `reply` once, now or later. `server` is where the workload sent the query.
  void Answer(const DnsQuery& query, const IpAddress& server, Owner owner, const Reply& reply);

  // Reports the lookups that still wait for a name server, at the end of the run.
  void Abandon();

  // The name behind a made-up address, or null.
  const std::string* NameOf(const IpAddress& address) const;

 private:
  struct Waiting {
    Report report;
    std::shared_ptr<Resolver::Callback> callback;
  };

  std::string AnswerLocally(const DnsQuery& query, Report& report);
  std::string AnswerReverse(const DnsQuery& query, const IpAddress& address, Report& report) const;
  void AskNameServer(const DnsQuery& query, Report report, const Reply& reply);
  std::optional<IpAddress> AddressOf(const std::string& name, bool ipv6);

  GatewayContext& context_;
  std::array<IpAddress, 2> blocks_;  // For IPv4 and IPv6.
  std::deque<std::string> names_;
  std::map<std::string_view, size_t> numbers_;  // Each one's place in `names_`, from 1.
  std::map<uint64_t, Waiting> waiting_;
  uint64_t asked_ = 0;
};

}  // namespace cordon::enforcer
