#include "compiler/policy/network_budgets.h"

#include <algorithm>
#include <set>

namespace cordon {

uint64_t NetworkBudgets::Left(const HostRule& rule) const {
  const auto spent = bytes_.find(rule.pattern.ToString());
  return *rule.upload - (spent == bytes_.end() ? 0 : std::min(spent->second, *rule.upload));
}

std::optional<NetworkDecision> NetworkBudgets::SpendBytes(const NetworkRules& rules,
                                                          const Endpoint& endpoint,
                                                          uint64_t bytes) {
  std::set<std::string> charged;
  for (const HostRule& rule : rules.hosts) {
    if (!rule.upload || !Matches(rule.pattern, rule.action, endpoint)) continue;
    if (bytes > Left(rule)) return {{Action::kDeny, NetworkDecision::Reason::kUpload, &rule}};
    charged.insert(rule.pattern.ToString());
  }
  for (const std::string& pattern : charged) bytes_[pattern] += bytes;
  return std::nullopt;
}

std::optional<uint64_t> NetworkBudgets::BytesLeft(const NetworkRules& rules,
                                                  const Endpoint& endpoint) const {
  std::optional<uint64_t> least;
  for (const HostRule& rule : rules.hosts) {
    if (!rule.upload || !Matches(rule.pattern, rule.action, endpoint)) continue;
    least = std::min(least.value_or(UINT64_MAX), Left(rule));
  }
  return least;
}

std::optional<NetworkDecision> NetworkBudgets::SpendRequest(const NetworkRules& rules,
                                                            const Endpoint& endpoint,
                                                            uint64_t now_ms) {
  std::map<std::string, uint64_t> charged;  // How many times each pattern needs to remember.
  for (const HostRule& rule : rules.hosts) {
    if (!rule.rate || !Matches(rule.pattern, rule.action, endpoint)) continue;
    const std::string pattern = rule.pattern.ToString();
    const std::deque<uint64_t>& times = requests_[pattern];
    const auto [count, window_ms] = *rule.rate;
    if (times.size() >= count && times[times.size() - count] + window_ms > now_ms) {
      return {{Action::kDeny, NetworkDecision::Reason::kRate, &rule}};
    }
    charged[pattern] = std::max(charged[pattern], count);
  }
  for (const auto& [pattern, kept] : charged) {
    std::deque<uint64_t>& times = requests_[pattern];
    times.push_back(now_ms);
    while (times.size() > kept) times.pop_front();
  }
  return std::nullopt;
}

}  // namespace cordon
