// Counts what a run has spent of each `upload` and `rate`. The gateway and `replay` both use it.
//
// Every rule that matches an endpoint is charged, and the first that cannot pay refuses. Rules with
// the same host pattern share one count, so a reload does not refill it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "compiler/policy/network_evaluate.h"

namespace cordon {

class NetworkBudgets {
 public:
  // Call it before `bytes` go to the endpoint. Returns the denial if they may not, and then charges
  // nothing.
  std::optional<NetworkDecision> SpendBytes(const NetworkRules& rules, const Endpoint& endpoint,
                                            uint64_t bytes);

  // How many more bytes may go to the endpoint. Empty if no `upload` holds for it.
  std::optional<uint64_t> BytesLeft(const NetworkRules& rules, const Endpoint& endpoint) const;

  // The same as SpendBytes, for one request. `now_ms` is from a clock that never goes back.
  std::optional<NetworkDecision> SpendRequest(const NetworkRules& rules, const Endpoint& endpoint,
                                              uint64_t now_ms);

  // How long from `now_ms` until a request may go. 0 if one may go now.
  uint64_t WaitMs(const NetworkRules& rules, const Endpoint& endpoint, uint64_t now_ms) const;

 private:
  uint64_t WaitMs(const HostRule& rule, uint64_t now_ms) const;
  uint64_t Left(const HostRule& rule) const;

  // By host pattern.
  std::map<std::string, uint64_t> bytes_;
  std::map<std::string, std::deque<uint64_t>> requests_;  // When the latest ones were sent.
};

}  // namespace cordon
