// What the monitor and the gateway say to each other. The gateway parses the workload's traffic, so
// the monitor does not trust it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "compiler/policy/network_rules.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/protocols/gateway_report.h"
#include "runtime-enforcer/protocols/request_table.h"
#include "runtime-enforcer/protocols/secret_binding.h"

namespace cordon::enforcer::gateway {

inline constexpr size_t kMaxBytesToGateway = 64 << 20;
inline constexpr size_t kMaxBytesToMonitor = 256 << 10;

// Which port of the host a published port gets.
enum class HostPorts : uint8_t { kSame, kAnyFree };

// The first message. It holds all that the gateway knows about the run.
struct Start {
  NetworkRules rules;
  std::vector<SecretBinding> secrets;
  // A file that the gateway has inherited. If it is to intercept TLS, then by the time of Listen
  // this holds the host's authorities, in PEM.
  int authorities = -1;
  std::string seed;             // For stand-ins.
  bool identifies_all = false;  // The run takes calls, so even a flood needs its owners.
  HostPorts host_ports = HostPorts::kSame;
};
// It comes with the sandbox's sockets, kStreams, kLookups and kDropped, and then any
// ForwardingHold.
struct Listen {};
struct Reload {
  std::vector<HostRule> hosts;
};
struct Reply {
  uint64_t ticket = 0;
  bool allow = false;  // For an Ask.
  Owner owner;         // For an Identify.
};
struct Finish {
  bool drain = false;  // Whether to deliver what the workload sent before it ended.
};
// The gateway takes what is waiting at its sockets, finds the owners, sends the reports that it
// has, and then answers with Synced.
struct Sync {};

using ToGateway = std::variant<Start, Listen, Reload, Reply, Finish, Sync>;

struct Ready {
  std::string authority;  // The certificate of the run's authority, or "".
  std::vector<StandIn> stand_ins;
  std::map<uint16_t, uint16_t> host_ports;  // For each published port.
};
struct Failed {
  std::string reason;
};
struct Ask {  // An `ask` rule holds this connection or request.
  uint64_t ticket = 0;
  Report report;
};
struct Withdraw {
  uint64_t ticket = 0;
};
struct Identify {  // Which process holds this socket?
  uint64_t ticket = 0;
  uint8_t protocol = 0;
  IpAddress source;
  uint16_t source_port = 0;
  IpAddress destination;
  uint16_t destination_port = 0;
  bool is_hurried = false;  // There have been many of late, so the search must be short.
};
struct Reloaded {
  std::vector<std::string> warnings;
};
struct Done {};
struct Synced {};

using ToMonitor =
    std::variant<Ready, Failed, Report, Ask, Withdraw, Identify, Reloaded, Done, Synced>;

// The monitor enters kServing when it sends Listen, and kFinishing when it sends Finish.
enum class Stage { kStarting, kReady, kServing, kFinishing, kDone };

inline constexpr RequestTable kFromGateway{
    "the gateway sent a message that is not on the monitor's list",
    Accept<Ready>({Stage::kStarting}, Stage::kReady),
    Accept<Failed>({Stage::kStarting}, Stage::kDone),
    Accept<Report>({Stage::kServing, Stage::kFinishing}),
    Accept<Ask>({Stage::kServing, Stage::kFinishing}),
    Accept<Withdraw>({Stage::kServing, Stage::kFinishing}),
    Accept<Identify>({Stage::kServing, Stage::kFinishing}),
    Accept<Reloaded>({Stage::kServing, Stage::kFinishing}),
    Accept<Synced>({Stage::kServing, Stage::kFinishing}),
    Accept<Done>({Stage::kFinishing}, Stage::kDone)};

// Shortens a report's texts, and refuses ticket 0 and numbers that are too large for the journal.
bool Vet(ToMonitor& message);

using MonitorEnd = Channel<ToMonitor, ToGateway, Vet>;
using GatewayEnd = Channel<ToGateway, ToMonitor>;

// Whether the rules need a certificate authority.
bool OpensTls(const NetworkRules& rules);

}  // namespace cordon::enforcer::gateway
