#include "runtime-enforcer/confined/gateway/gateway.h"

#include <algorithm>
#include <array>

#include "runtime-enforcer/confined/gateway/hold.h"
#include "runtime-enforcer/sandbox/network/capture.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::milliseconds kTick{500};
constexpr std::chrono::seconds kDrainLimit{2};

}  // namespace

Gateway::Gateway(GatewayContext& context, std::vector<PublishedPort> published,
                 std::unique_ptr<SocketMaker> socket_maker, size_t max_connections)
    : context_(context),
      published_(std::move(published)),
      socket_maker_(std::move(socket_maker)),
      max_connections_(max_connections),
      names_(context),
      tick_([this] { Tick(); }) {}

void Gateway::Run() {
  context_.monitor.Listen([this](gateway::ToGateway& message) { Handle(message); });
  while (!drain_) Turn();

  // The workload has exited, so these sockets will get nothing more than is already waiting.
  listeners_.clear();
  while (AcceptOutbound() || ReportDropped() || names_.ServeOne()) Sweep();
  const SteadyClock::time_point deadline = SteadyClock::now() + kDrainLimit;
  while (true) {
    const bool late = SteadyClock::now() > deadline;
    for (auto& [number, connection] : connections_) {
      if (late || !*drain_) {
        connection.Abort();
      } else if (connection.IsDrained()) {
        connection.Close();
      }
    }
    Sweep();
    if (late || (connections_.empty() && !context_.monitor.awaits_replies()))
      return names_.lookups().Abandon();
    if (!tick_.armed()) tick_.After(kTick);
    Turn();
  }
}

void Gateway::Turn() {
  RunLoopOnce();
  if (const Lapse* const lapse = TakeLapse()) {
    const std::string file = lapse->file;
    for (auto& [number, connection] : connections_) connection.Recheck(Refusal::kLapsed, file);
  }
  Sweep();
}

void Gateway::Sweep() {
  for (const uint64_t number : closed_) connections_.erase(number);
  closed_.clear();
}

void Gateway::Handle(gateway::ToGateway& message) {
  if (std::holds_alternative<gateway::Listen>(message))
    return Listen(context_.monitor.TakeDescriptors());
  if (const auto* const finish = std::get_if<gateway::Finish>(&message)) {
    drain_ = finish->drain;
    return;
  }
  if (std::holds_alternative<gateway::Sync>(message)) {
    // Bounded, since other calls may never pause.
    for (int round = 0; round < 512; ++round) {
      if (!AcceptOutbound() && !ReportDropped() && !names_.ServeOne()) break;
    }
    return context_.monitor.Sync();
  }
  auto* const reload = std::get_if<gateway::Reload>(&message);
  CORDON_CHECK(reload != nullptr, "the monitor sends Start only once");
  context_.rules.hosts = std::move(reload->hosts);
  context_.inspect.approved = {};
  for (auto& [number, connection] : connections_) connection.Recheck(Refusal::kReload, "");
  context_.secrets.Reload([this](std::vector<std::string> warnings) {
    context_.monitor.Send(gateway::Reloaded{std::move(warnings)});
  });
}

void Gateway::Listen(std::vector<UniqueFd> sockets) {
  CORDON_CHECK(sockets.size() > kDropped, "the monitor sends three sockets");
  SetHolds({std::make_move_iterator(sockets.begin() + kDropped + 1),
            std::make_move_iterator(sockets.end())},
           context_.rules);
  streams_ = std::move(sockets[kStreams]);
  dropped_ = std::move(sockets[kDropped]);
  names_.Listen(std::move(sockets[kLookups]));
  context_.secrets.StartSchedule();
  listeners_.emplace_back([this] { AcceptOutbound(); }).Watch(streams_.get(), true, false);
  listeners_.emplace_back([this] { ReportDropped(); }).Watch(dropped_.get(), true, false);
  CORDON_CHECK(!socket_maker_ || socket_maker_->Enter(streams_.get()),
               "the caller owns the sandbox");
  for (const PublishedPort& port : published_) {
    listeners_.emplace_back([this, &port] { AcceptInbound(port); })
        .Watch(port.listener.get(), true, false);
  }
}

Endpoint Gateway::EndpointOf(const SocketAddress& destination) const {
  Endpoint endpoint{.address = destination.address(), .port = destination.port()};
  if (const std::string* const name = names_.NameOf(endpoint.address))
    return {*name, {}, endpoint.port};
  // The workload's /etc/hosts has already turned this name into an address.
  const bool by_name =
      NamesLocalhost(endpoint) &&
      std::ranges::any_of(context_.rules.hosts, [&](const HostRule& rule) {
        return rule.pattern.host == kLocalhost && Matches(rule.pattern, rule.action, endpoint);
      });
  return by_name ? Endpoint{std::string(kLocalhost), {}, endpoint.port} : endpoint;
}

bool Gateway::AcceptOutbound() {
  Flow flow;
  UniqueFd client(::accept4(streams_.get(), flow.source.get(), &flow.source.size, SOCK_NONBLOCK));
  if (!client) return false;
  const std::optional<SocketAddress> destination = OriginalDestination(client.get(), flow.source);
  // Its destination could spell a secret too.
  if (!destination || !MayForward()) return true;
  flow.destination = *destination;
  const Endpoint endpoint = EndpointOf(*destination);
  if (endpoint.port == kDnsPort &&
      DecideConnect(context_.rules, endpoint).action == Action::kDeny) {
    names_.ServeStream(std::move(client), flow);
    return true;
  }
  Connection* const connection = Add(std::move(client), endpoint, {}, nullptr);
  if (connection == nullptr) return true;
  const auto begin = [this, number = accepted_](Owner owner) {
    if (const auto found = connections_.find(number); found != connections_.end()) {
      found->second.Begin(std::move(owner));
    }
  };
  if (!context_.monitor.Identify(flow, begin) && drain_ != false) connection->Begin({});
  return true;
}

void Gateway::AcceptInbound(const PublishedPort& published) {
  UniqueFd client(::accept4(published.listener.get(), nullptr, nullptr, SOCK_NONBLOCK));
  if (!client) return;
  Connection* const connection =
      Add(std::move(client), {std::string(kLocalhost), {}, published.port.value},
          {.rule = published.port.origin.ToString(), .inbound = true},
          [this](int family) { return socket_maker_->Make(family); });
  if (connection != nullptr) connection->Begin({});
}

Connection* Gateway::Add(UniqueFd client, const Endpoint& endpoint, Report report,
                         const SocketSource& inside) {
  const uint64_t number = report.connection = ++accepted_;
  const auto on_closed = [this, number] { closed_.push_back(number); };
  Connection& connection = connections_
                               .try_emplace(number, context_, std::move(client), endpoint,
                                            std::move(report), inside, on_closed)
                               .first->second;
  if (!tick_.armed()) tick_.After(kTick);
  if (connections_.size() - closed_.size() <= max_connections_) return &connection;
  connection.Refuse(Refusal::kLimit,
                    "a run can hold at most " + std::to_string(max_connections_) + " connections");
  return nullptr;
}

bool Gateway::ReportDropped() {
  std::array<char, 8192> datagram;
  const ssize_t size = ::recv(dropped_.get(), datagram.data(), datagram.size(), 0);
  const auto tell = [this](const std::string& target, Owner owner, const std::string& error) {
    context_.monitor.Tell({.refusal = Refusal::kUdp,
                           .target = target,
                           .rule = "default",
                           .owner = std::move(owner),
                           .error = error});
  };
  if (size < 0 && errno != ENOBUFS) return false;
  if (size < 0) tell("*", {}, "more packets were refused than could be listed");
  for (const Flow& flow :
       ParseDropped({datagram.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))})) {
    const auto report = [tell, target = EndpointOf(flow.destination).ToString()](Owner owner) {
      tell(target, std::move(owner), "");
    };
    if (!context_.monitor.Identify(flow, report)) report({});
  }
  return true;
}

void Gateway::Tick() {
  for (auto& [number, connection] : connections_) connection.Tick();
  if (!connections_.empty()) tick_.After(kTick);
}

}  // namespace cordon::enforcer
