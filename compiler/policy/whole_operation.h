// Decides an operation together with the request that carries it, as the gateway does in two steps.
#pragma once

#include "compiler/policy/network_evaluate.h"

namespace cordon {

// `request` is what DecideRequest said. If the host has no line for the operation's protocol, that
// is all there is to it.
inline NetworkDecision DecideWhole(const NetworkRules& rules, const Endpoint& endpoint,
                                   const NetworkDecision& request, const Operation& operation) {
  const auto protocol = operation.kind == Operation::Kind::kTool ? NetworkDecision::Inspect::kMcp
                                                                 : NetworkDecision::Inspect::kGit;
  if (request.action == Action::kDeny || request.inspect == NetworkDecision::Inspect::kNone) {
    return request;
  }
  NetworkDecision decision = {Action::kDeny, NetworkDecision::Reason::kNoLine, request.rule};
  if (request.inspect == protocol) decision = DecideOperation(rules, endpoint, operation);
  decision.inspect = request.inspect;
  return decision.action >= request.action ? decision : request;
}

}  // namespace cordon
