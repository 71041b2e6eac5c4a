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

uint64_t NetworkBudgets::WaitMs(const HostRule& rule, uint64_t now_ms) const {
  const auto [count, window_ms] = *rule.rate;
  const auto found = requests_.find(rule.pattern.ToString());
  if (found == requests_.end() || found->second.size() < count) return 0;
  const uint64_t elapsed = now_ms - found->second[found->second.size() - count];
  return window_ms - std::min(elapsed, window_ms);
}

uint64_t NetworkBudgets::WaitMs(const NetworkRules& rules, const Endpoint& endpoint,
                                uint64_t now_ms) const {
  uint64_t longest = 0;
  for (const HostRule& rule : rules.hosts) {
    if (!rule.rate || !Matches(rule.pattern, rule.action, endpoint)) continue;
    longest = std::max(longest, WaitMs(rule, now_ms));
  }
  return longest;
}

std::optional<NetworkDecision> NetworkBudgets::SpendRequest(const NetworkRules& rules,
                                                            const Endpoint& endpoint,
                                                            uint64_t now_ms) {
  std::map<std::string, uint64_t> charged;  // How many times each pattern needs to remember.
  for (const HostRule& rule : rules.hosts) {
    if (!rule.rate || !Matches(rule.pattern, rule.action, endpoint)) continue;
    if (WaitMs(rule, now_ms) > 0) return {{Action::kDeny, NetworkDecision::Reason::kRate, &rule}};
    uint64_t& kept = charged[rule.pattern.ToString()];
    kept = std::max(kept, rule.rate->count);
  }
  for (const auto& [pattern, kept] : charged) {
    std::deque<uint64_t>& times = requests_[pattern];
    times.push_back(now_ms);
    while (times.size() > kept) times.pop_front();
  }
  return std::nullopt;
}

}  // namespace cordon
