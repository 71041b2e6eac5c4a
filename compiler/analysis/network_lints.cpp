// Only a warning is lost when the budget runs out.
#include <algorithm>
#include <map>

#include "compiler/analysis/host_index.h"
#include "compiler/analysis/policy_lints.h"
#include "compiler/analysis/requests.h"
#include "support/text.h"

namespace cordon {
namespace {

using Kind = PolicyLint::Kind;
using Host = HostPattern::Kind;

bool IsBlock(const HostPattern& pattern) {
  return pattern.kind == Host::kIpv4 || pattern.kind == Host::kIpv6;
}

class NetworkLinter {
 public:
  NetworkLinter(const Policy& policy, std::vector<PolicyLint>& into)
      : policy_(policy), hosts_(policy.network.hosts), into_(into) {
    for (const HostRule& rule : hosts_) {
      if (!policy.network.secrets.empty()) all_.Add(rule.pattern, rule.action);
      if (rule.action == Action::kAllow) continue;
      stricter_.Add(rule.pattern, rule.action);
      stricter_rules_.push_back(&rule);
    }
  }

  void Run() {
    const std::vector<SecretRule>& secrets = policy_.network.secrets;
    for (const HostRule& rule : hosts_) {
      if (rule.action == Action::kDeny || rule.pattern.kind == Host::kPending) continue;
      if (FindIdleHost(rule)) continue;
      if (rule.http) FindIdleRequests(*rule.http);
      const bool is_open = rule.pattern.kind == Host::kAnyName ||
                           (IsBlock(rule.pattern) && rule.pattern.prefix_length == 0);
      if (is_open && rule.action == Action::kAllow && !secrets.empty()) {
        // Whichever came last made the pair, and may waive it.
        const SecretRule& secret = *std::ranges::min_element(
            secrets, {}, [](const SecretRule& each) { return each.origin.policy; });
        const bool secret_is_later = secret.origin.policy < rule.origin.policy;
        into_.push_back({Kind::kOpenEgress, secret_is_later ? secret.origin : rule.origin,
                         Quoted(secret.name), secret_is_later ? rule.origin : secret.origin});
      }
    }
    const auto is_pending = [](const HostRule& rule) {
      return rule.pattern.kind == Host::kPending;
    };
    if (std::ranges::any_of(hosts_, is_pending)) return;
    for (const SecretRule& secret : secrets) FindIdleSecret(secret);
  }

 private:
  bool FindIdleHost(const HostRule& rule) {
    // An `allow` under an `ask` can still bring its block, or `private`.
    const bool only_deny = rule.http || rule.allow_private || rule.action == Action::kAsk;
    const std::vector<uint32_t> matching =
        budget_.left == 0 ? std::vector<uint32_t>()
                          : stricter_.Matching(stricter_.Typical(rule.pattern));
    if (!budget_.Spend(matching.size())) return false;
    std::vector<std::pair<PortRange, const HostRule*>> beaten;
    for (const uint32_t number : matching) {
      const HostRule& other = *stricter_rules_[number];
      const bool holds_all =
          !IsBlock(rule.pattern) || (other.pattern.kind == rule.pattern.kind &&
                                     other.pattern.prefix_length <= rule.pattern.prefix_length);
      if (!holds_all || (only_deny && other.action != Action::kDeny) ||
          Overrides(policy_.lineage, other.origin, rule.origin)) {
        continue;
      }
      for (const PortRange ports : PortsOf(other.pattern, other.action)) {
        beaten.emplace_back(ports, &other);
      }
    }
    std::ranges::sort(beaten, {},
                      [](const auto& each) { return std::pair(each.first.first, each.second); });
    const HostRule* winner = nullptr;
    for (const PortRange wanted : PortsOf(rule.pattern, rule.action)) {
      uint32_t next = wanted.first;
      for (const auto& [ports, other] : beaten) {
        if (next > wanted.last || ports.first > next || ports.last < next) continue;
        next = ports.last + 1;
        winner = other;
      }
      if (next <= wanted.last) return false;
    }
    into_.push_back(
        {Kind::kIdleHost, rule.origin, Quoted(rule.pattern.ToString()), winner->origin});
    return true;
  }

  void FindIdleRequests(const std::vector<HttpRule>& block) {
    std::map<std::string_view, std::vector<RequestPattern>> by_method;
    for (const HttpRule& line : block) by_method[line.method].push_back({&line});
    for (const auto& [method, patterns] : by_method) {
      const auto differs = [&, &first = *patterns.front().line](const RequestPattern& pattern) {
        return pattern.line->action != first.action;
      };
      if (std::ranges::any_of(patterns, differs)) FindIdleLines(patterns);
    }
  }

  void FindIdleLines(const std::vector<RequestPattern>& patterns) {
    std::vector<bool> wins(patterns.size());
    std::vector<const HttpRule*> beaten_by(patterns.size());
    const auto visit = [&](const RequestMatch& match) {
      const auto action = [&](uint32_t index) { return patterns[index].line->action; };
      const uint32_t winner = std::ranges::max(match.matched, {}, action);
      for (const uint32_t index : match.matched) {
        if (action(index) == action(winner)) wins[index] = true;
        beaten_by[index] = patterns[winner].line;
      }
    };
    if (!ForEachRequestPath(patterns, budget_, visit)) return;
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (wins[i] || beaten_by[i] == nullptr) continue;
      const HttpRule& line = *patterns[i].line;
      into_.push_back({Kind::kIdleRequest, line.origin, line.method + " " + Quoted(line.path),
                       beaten_by[i]->origin});
    }
  }

  // A parent's secret may be meant for its children's hosts.
  void FindIdleSecret(const SecretRule& secret) {
    if (secret.origin.policy != 0) return;
    for (const HostPattern& host : secret.hosts) {
      if (host.kind != Host::kName || budget_.left == 0) continue;
      const std::vector<uint32_t> matching = all_.Matching({host.host});
      budget_.Spend(matching.size());
      const auto grants = [&](uint32_t number) { return hosts_[number].action != Action::kDeny; };
      if (std::ranges::none_of(matching, grants)) {
        into_.push_back({Kind::kIdleSecret, secret.origin, Quoted(host.ToString())});
      }
    }
  }

  const Policy& policy_;
  const std::vector<HostRule>& hosts_;
  std::vector<PolicyLint>& into_;
  HostIndex all_;
  HostIndex stricter_;
  std::vector<const HostRule*> stricter_rules_;
  StepBudget budget_{2'000'000};
};

}  // namespace

void FindNetworkLints(const Policy& policy, std::vector<PolicyLint>& into) {
  NetworkLinter(policy, into).Run();
}

}  // namespace cordon
