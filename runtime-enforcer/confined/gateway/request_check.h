// The checks that a request must pass before the policy is consulted.
#pragma once

#include <optional>
#include <string>

#include "runtime-enforcer/confined/gateway/http_message.h"
#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

struct RequestFault {
  Refusal refusal;
  std::string why;
};

// Whether a TLS server name or a Host header names `endpoint`.
bool NamesEndpoint(std::string_view authority, const Endpoint& endpoint);

// Refuses framing that two servers could read differently, and any host but `endpoint`. Rewrites
// the target to origin form, and leaves no upgrade that would carry further requests past the
// gateway. `ruled` is whether an HTTP block applies.
std::optional<RequestFault> CheckRequest(HttpHead& request, const Endpoint& endpoint, bool ruled);

// Whether trailers could change how the request is framed or routed.
bool HasHeadField(const HttpFields& trailers);

}  // namespace cordon::enforcer
