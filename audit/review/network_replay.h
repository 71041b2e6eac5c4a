// The network's rules as they would have stood at each moment of a past run: which grants would
// have lapsed, and how much of each budget would have been spent.
#pragma once

#include <map>
#include <optional>

#include "audit/journal/json_reader.h"
#include "compiler/policy/lapse_evaluate.h"
#include "compiler/policy/network_budgets.h"

namespace cordon::audit {

class NetworkReplay {
 public:
  NetworkReplay(const Policy& policy, const Places& places)
      : rules_(policy.network), until_(policy, places) {}

  const NetworkRules& rules() const { return rules_; }

  // The workload has read `path`, which the new policy allows.
  void Read(std::string_view path) { until_.Read(path, rules_.lapses); }
  // Follows a lapse of the run itself.
  void Lapsed(const JsonObject& event);
  // Whether the run allowed this, and may have done so before its own lapse. The gateway reports an
  // action a moment after it, so the journal's order does not tell.
  bool MayPrecedeLapse(const JsonObject& event, const NetworkDecision& decision) const;
  // Whether a read that the run did not record could have ended a grant.
  bool MayMissLapse() const;

  // Decides an `http` event, with the refs or the tool that it names.
  NetworkDecision DecideHttp(const JsonObject& event, const Endpoint& endpoint) const;

  // Charges `count` such requests or connections. Returns the denial if a budget cannot pay.
  std::optional<NetworkDecision> Spend(const JsonObject& event, const Endpoint& endpoint,
                                       int64_t count);
  bool HasUploadLimit(const Endpoint& endpoint) const {
    return budgets_.BytesLeft(rules_, endpoint).has_value();
  }

 private:
  NetworkRules rules_;
  LapseRules until_;
  NetworkBudgets budgets_;
  std::map<std::string, uint64_t> lapsed_at_ms_;  // Of the run's own lapses, by pattern.
  uint64_t now_ms_ = 0;
};

// The refs or the tool of an event, as in " to refs/heads/main". Empty if it names none.
std::string OperationDetail(const JsonObject& event);

// Whether the lines that `decision` leaves a request to would need more than the event says.
bool LacksOperation(const JsonObject& event, const NetworkDecision& decision);

}  // namespace cordon::audit
