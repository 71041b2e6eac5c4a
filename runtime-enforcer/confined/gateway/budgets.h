// Charges the run's `upload` and `rate` budgets, just before something leaves. A function that
// returns false has charged nothing, and has written the refusal into `report`.
#pragma once

#include <cstdint>

#include "runtime-enforcer/confined/gateway/http_part.h"
#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

bool HasUploadBudget(const NetworkRules& rules, const Endpoint& endpoint);

bool PayForBytes(const NetworkRules& rules, const Endpoint& endpoint, uint64_t bytes,
                 Report& report);

// A head and trailers cost their size in HTTP/1. A head also counts as a request, and is refused if
// the body that it announces cannot be paid for.
bool PayForPart(const NetworkRules& rules, const Endpoint& endpoint, const HttpPart& part,
                Report& report);

// How long until `rate` allows another request, rounded up.
uint64_t SecondsToWait(const NetworkRules& rules, const Endpoint& endpoint);

// Under a wildcard the workload chooses the name, which the lookup and the handshake then carry.
bool PayForName(const NetworkRules& rules, const Endpoint& endpoint, Report& report);

}  // namespace cordon::enforcer
