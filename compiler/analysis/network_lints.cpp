// Lints for the `network` section. If the budget runs out, only a warning is lost.
#include <algorithm>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/host_index.h"
#include "compiler/analysis/policy_lints.h"
#include "compiler/analysis/requests.h"
#include "support/text.h"

namespace cordon {
namespace {

using Host = HostPattern::Kind;

bool IsBlock(const HostPattern& pattern) {
  return pattern.kind == Host::kIpv4 || pattern.kind == Host::kIpv6;
}

bool IsAmong(llvm::StringRef word, llvm::StringRef words) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

// Whether anyone can register a name or an address that it matches. The lists cover common cases.
bool IsOpenToAll(const HostPattern& pattern) {
  constexpr std::string_view kUnregistered =
      "corp example home internal intranet invalid lan local localhost private svc test";
  constexpr std::string_view kBelowCountry = "ac co com ne net or org";
  constexpr std::string_view kShared =
      "amazonaws.com appspot.com azurewebsites.net blob.core.windows.net cloudfront.net fly.dev "
      "github.io gitlab.io herokuapp.com netlify.app ngrok-free.app ngrok.io pages.dev run.app "
      "s3.amazonaws.com storage.googleapis.com trycloudflare.com vercel.app web.app workers.dev";
  if (IsBlock(pattern)) {
    return pattern.prefix_length < (pattern.kind == Host::kIpv4 ? 8 : 16) &&
           Classify(*IpAddress::Parse(pattern.host)) != AddressClass::kPrivate;
  }
  if (pattern.kind != Host::kBelow) return pattern.kind == Host::kAnyName;
  const auto [first, rest] = llvm::StringRef(pattern.host).split('.');
  if (rest.empty()) return !IsAmong(first, kUnregistered);
  return (rest.size() == 2 && IsAmong(first, kBelowCountry)) || IsAmong(pattern.host, kShared);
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
      if (rule.action == Action::kAllow && !secrets.empty() && IsOpenToAll(rule.pattern)) {
        // The later of the two rules created the combination, so its policy may waive the lint.
        const SecretRule& secret = *std::ranges::min_element(
            secrets, {}, [](const SecretRule& each) { return each.origin.policy; });
        const bool secret_is_later = secret.origin.policy < rule.origin.policy;
        into_.push_back({PolicyLint::Kind::kOpenEgress,
                         secret_is_later ? secret.origin : rule.origin, Quoted(secret.name),
                         secret_is_later ? rule.origin : secret.origin});
      }
    }
    FindMetadataService();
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
    const bool by_catch_all =
        winner->action == Action::kDeny && winner->pattern.kind == Host::kAnyName;
    into_.push_back({PolicyLint::Kind::kIdleHost, rule.origin, Quoted(rule.pattern.ToString()),
                     winner->origin,
                     by_catch_all ? "; remove it, since other hosts are refused anyway" : ""});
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
      into_.push_back({PolicyLint::Kind::kIdleRequest, line.origin,
                       line.method + " " + Quoted(line.path), beaten_by[i]->origin});
    }
  }

  // A rule that names this exact address is taken as deliberate.
  void FindMetadataService() {
    const Endpoint service = *Endpoint::Parse("169.254.169.254:80");
    if (std::ranges::none_of(hosts_, [](const HostRule& rule) {
          return rule.pattern.kind == Host::kIpv4 || rule.allow_private;
        })) {
      return;
    }
    const NetworkDecision direct = DecideConnect(policy_.network, service);
    if (direct.action == Action::kAllow && direct.rule->pattern.prefix_length < 32) {
      into_.push_back({PolicyLint::Kind::kMetadataService, direct.origin()});
    }
    if (direct.action == Action::kDeny && direct.rule != nullptr) return;
    for (const HostRule& rule : hosts_) {
      if (rule.allow_private && rule.action == Action::kAllow && !IsBlock(rule.pattern) &&
          IsOpenToAll(rule.pattern) &&
          Matches(rule.pattern, rule.action, {"x." + rule.pattern.host, {}, service.port})) {
        into_.push_back({PolicyLint::Kind::kMetadataService, rule.origin});
      }
    }
  }

  // Whether some port of `host` in `ports` is granted and not denied. True if the budget is spent.
  bool IsReachable(Endpoint host, PortRange ports) {
    const std::vector<uint32_t> matching = all_.Matching(host);
    if (!budget_.Spend(1 + 4 * matching.size() * matching.size())) return true;
    NetworkRules rules;
    std::set<uint32_t> edges = {ports.first};
    for (const uint32_t number : matching) {
      const HostRule& rule = hosts_[number];
      rules.hosts.push_back({rule.action, rule.pattern});
      for (const PortRange range : PortsOf(rule.pattern, rule.action)) {
        edges.insert({range.first, range.last + 1U});
      }
    }
    return std::ranges::any_of(edges, [&](uint32_t port) {
      host.port = port;
      return ports.first <= port && port <= ports.last &&
             DecideConnect(rules, host).action != Action::kDeny;
    });
  }

  bool CanBeSent(const HostPattern& host) {
    // A secret is sent only over TLS, so port 80 counts only if it is written.
    const PortRange ports = host.ports.value_or(PortRange{443, 443});
    if (budget_.left == 0 || IsReachable(all_.Typical(host), ports)) return true;
    if (host.kind == Host::kName) return false;
    if (!budget_.Spend(hosts_.size())) return true;
    return std::ranges::any_of(hosts_, [&](const HostRule& rule) {
      Endpoint typical = all_.Typical(rule.pattern);
      typical.port = ports.first;
      return Matches(host, Action::kAllow, typical) && IsReachable(typical, ports);
    });
  }

  // A parent's secret may be meant for its children's hosts.
  void FindIdleSecret(const SecretRule& secret) {
    if (secret.origin.policy != 0) return;
    for (HostPattern host : secret.hosts) {
      const bool is_range =
          IsBlock(host) && host.prefix_length < (host.kind == Host::kIpv4 ? 32 : 128);
      if (host.kind == Host::kPending || is_range || CanBeSent(host)) continue;
      if (!host.ports) host.ports = {443, 443};
      into_.push_back({PolicyLint::Kind::kIdleSecret, secret.origin, Quoted(host.ToString())});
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
