// What the monitor and the MCP relay say to each other. The relay parses what a client and a server
// send, so the monitor does not trust it. It uses those of the gateway's messages that it needs.
#pragma once

#include <variant>

#include "runtime-enforcer/protocols/gateway_protocol.h"

namespace cordon::enforcer::mcp_relay {

// The first message. It comes with these descriptors.
enum Descriptor : size_t { kFromClient, kToClient, kFromServer, kToServer, kDescriptors };
struct Start {
  McpRules rules;
};

// The relay reads nothing from the client before Listen.
using ToRelay = std::variant<Start, gateway::Listen, gateway::Reply, gateway::Finish>;

enum class Stage { kServing, kFinishing, kDone };

inline constexpr RequestTable kFromRelay{
    "the MCP relay sent a message that is not on the monitor's list",
    Accept<gateway::Failed>({Stage::kServing, Stage::kFinishing}, Stage::kDone),
    Accept<Report>({Stage::kServing, Stage::kFinishing}),
    Accept<gateway::Ask>({Stage::kServing, Stage::kFinishing}),
    Accept<gateway::Withdraw>({Stage::kServing, Stage::kFinishing}),
    Accept<gateway::Done>({Stage::kFinishing}, Stage::kDone)};

inline constexpr std::string_view kTarget = "stdio";

using MonitorEnd = Channel<gateway::ToMonitor, ToRelay, gateway::Vet>;
using RelayEnd = Channel<ToRelay, gateway::ToMonitor>;

}  // namespace cordon::enforcer::mcp_relay
