// Accepts the workload's connections and those to its published ports, and obeys the monitor.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "runtime-enforcer/confined/gateway/connection.h"
#include "runtime-enforcer/confined/gateway/dns/name_server.h"
#include "runtime-enforcer/confined/gateway/publish.h"

namespace cordon::enforcer {

class Gateway {
 public:
  Gateway(GatewayContext& context, std::vector<PublishedPort> published,
          std::unique_ptr<SocketMaker> socket_maker, size_t max_connections);

  // Returns once the monitor has said to finish and everything is reported.
  void Run();

 private:
  void Handle(gateway::ToGateway& message);
  void Listen(std::vector<UniqueFd> sockets);
  bool AcceptOutbound();
  void AcceptInbound(const PublishedPort& published);
  // Null if there are too many.
  Connection* Add(UniqueFd client, const Endpoint& endpoint, Report report,
                  const SocketSource& inside);
  Endpoint EndpointOf(const SocketAddress& destination) const;
  bool ReportDropped();
  void Tick();
  void Turn();
  void Sweep();

  GatewayContext& context_;
  std::vector<PublishedPort> published_;
  std::unique_ptr<SocketMaker> socket_maker_;
  size_t max_connections_;
  NameServer names_;
  UniqueFd streams_;
  UniqueFd dropped_;
  std::list<Trigger> listeners_;
  Trigger tick_;
  uint64_t accepted_ = 0;
  std::map<uint64_t, Connection> connections_;
  std::vector<uint64_t> closed_;
  std::optional<bool> drain_;  // Set once the run is over.
};

}  // namespace cordon::enforcer
