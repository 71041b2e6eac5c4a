#include "compiler/policy/network_evaluate.h"

#include <algorithm>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon {
namespace {

using llvm::StringRef;
using Kind = HostPattern::Kind;

constexpr size_t kMaxNameBytes = 253;
constexpr size_t kMaxLabelBytes = 63;

bool IsNumber(StringRef label) {
  return label.consume_front_insensitive("0x") ? llvm::all_of(label, llvm::isHexDigit)
                                               : llvm::all_of(label, llvm::isDigit);
}

bool PortMatches(const HostPattern& pattern, Action action, uint16_t port) {
  if (pattern.ports) return pattern.ports->first <= port && port <= pattern.ports->last;
  return action == Action::kDeny || port == 80 || port == 443;
}

bool AddressMatches(const HostPattern& pattern, Action action, const IpAddress& address) {
  if (pattern.kind == Kind::kName && pattern.host == kLocalhost) {
    return address == kLoopback4 || address == kLoopback6;
  }
  if (pattern.kind != Kind::kIpv4 && pattern.kind != Kind::kIpv6) return false;
  const IpAddress block = *IpAddress::Parse(pattern.host);
  if (action == Action::kDeny) {
    const std::optional<IpAddress> embedded = EmbeddedIpv4(address);
    if (embedded && embedded->IsInBlock(block, pattern.prefix_length)) return true;
  } else if (Classify(address) == AddressClass::kLoopback) {
    // "0.0.0.0/0" means the outside world, not this host's own services.
    const bool inside_loopback =
        block == kLoopback6 || (block.IsInBlock(kLoopback4, 8) && pattern.prefix_length >= 8);
    if (!inside_loopback) return false;
  }
  return address.IsInBlock(block, pattern.prefix_length);
}

bool NameMatches(const HostPattern& pattern, Action action, const std::string& name) {
  if (name == kLocalhost) {
    return (pattern.kind == Kind::kAnyName && action == Action::kDeny) ||
           AddressMatches(pattern, action, kLoopback4);
  }
  return pattern.kind == Kind::kAnyName || (pattern.kind == Kind::kName && name == pattern.host) ||
         (pattern.kind == Kind::kBelow && name.ends_with("." + pattern.host));
}

bool RuleMatches(const HostRule& rule, const Endpoint& endpoint) {
  return Matches(rule.pattern, rule.action, endpoint);
}

}  // namespace

std::optional<std::string> CanonicalName(std::string_view name) {
  StringRef text = name;
  text.consume_back(".");
  if (text.empty() || text.size() > kMaxNameBytes || EndsWith(text, ".")) return std::nullopt;
  const auto valid = [](char c) { return llvm::isAlnum(c) || c == '-' || c == '_'; };
  for (const StringRef label : llvm::split(text, '.')) {
    if (label.empty() || label.size() > kMaxLabelBytes || !llvm::all_of(label, valid)) {
      return std::nullopt;
    }
  }
  if (IsNumber(text.substr(text.find_last_of('.') + 1))) return std::nullopt;
  return text.lower();
}

std::optional<Endpoint> Endpoint::Parse(std::string_view text,
                                        std::optional<uint16_t> default_port) {
  StringRef host = text;
  Endpoint endpoint{.port = default_port.value_or(0)};
  if (host.contains(':') && !EndsWith(host, "]")) {
    const auto [before, port] = host.rsplit(':');
    if (port.getAsInteger(10, endpoint.port)) return std::nullopt;
    host = before;
  }
  if (endpoint.port == 0) return std::nullopt;
  const bool bracketed = host.size() > 2 && StartsWith(host, "[") && EndsWith(host, "]");
  if (bracketed) host = host.drop_front().drop_back();
  if (bracketed != host.contains(':')) return std::nullopt;
  if (const std::optional<IpAddress> address = IpAddress::Parse(host)) {
    const bool mapped = address->IsInBlock(*IpAddress::Parse("::ffff:0:0"), 96);
    endpoint.address = mapped ? *EmbeddedIpv4(*address) : *address;
    return endpoint;
  }
  const std::optional<std::string> name = CanonicalName(host);
  if (!name) return std::nullopt;
  endpoint.name = *name;
  return endpoint;
}

std::string Endpoint::Host() const {
  if (!name.empty()) return name;
  return address.is_ipv6 ? "[" + address.ToString() + "]" : address.ToString();
}

std::string Endpoint::ToString() const { return Host() + ":" + std::to_string(port); }

Origin NetworkDecision::origin() const {
  if (operation != nullptr) return operation->origin;
  if (line != nullptr) return line->origin;
  return rule != nullptr ? rule->origin : Origin{};
}

bool NetworkDecision::quiet() const {
  if (reason != Reason::kRule) return false;
  if (operation != nullptr) return operation->quiet;
  return line != nullptr ? line->quiet : rule->quiet;
}

bool Matches(const HostPattern& pattern, Action action, const Endpoint& endpoint) {
  if (!PortMatches(pattern, action, endpoint.port)) return false;
  return endpoint.name.empty() ? AddressMatches(pattern, action, endpoint.address)
                               : NameMatches(pattern, action, endpoint.name);
}

NetworkDecision DecideLookup(const NetworkRules& rules, std::string_view name) {
  const std::optional<std::string> canonical = CanonicalName(name);
  if (!canonical) return {};
  // The decision changes only where a range of a rule for this name begins or ends.
  std::set<uint16_t> ports = {80, 443};
  for (const HostRule& rule : rules.hosts) {
    if (!rule.pattern.ports || !NameMatches(rule.pattern, rule.action, *canonical)) continue;
    ports.insert(rule.pattern.ports->first);
    if (rule.pattern.ports->last < UINT16_MAX) ports.insert(rule.pattern.ports->last + 1);
  }
  NetworkDecision mildest;
  for (const uint16_t port : ports) {
    const NetworkDecision decision = DecideConnect(rules, {.name = *canonical, .port = port});
    if (mildest.rule == nullptr || decision.action < mildest.action) mildest = decision;
  }
  return mildest;
}

const Lapse* FindLapse(const NetworkRules& rules, const HostRule& rule) {
  const auto found = std::ranges::find_if(rules.lapses, [&](const Lapse& lapse) {
    return llvm::is_contained(rule.until_read, lapse.pattern);
  });
  return found == rules.lapses.end() ? nullptr : &*found;
}

NetworkDecision DecideConnect(const NetworkRules& rules, const Endpoint& endpoint) {
  NetworkDecision decision;
  NetworkDecision lapsed;
  bool stands = false;
  for (const HostRule& rule : rules.hosts) {
    if (!RuleMatches(rule, endpoint)) continue;
    const Lapse* const lapse = FindLapse(rules, rule);
    stands = stands || lapse == nullptr;
    if (lapse != nullptr) lapsed = LapsedDecision(rule, *lapse);
    if (lapse != nullptr && rule.action == Action::kAllow) continue;
    if (decision.rule == nullptr || Strictness(rule) > Strictness(*decision.rule)) {
      decision = {rule.action, NetworkDecision::Reason::kRule, &rule};
    }
  }
  return stands ? decision : lapsed;
}

NetworkDecision DecideResolved(const NetworkRules& rules, const Endpoint& endpoint,
                               const IpAddress& address) {
  const NetworkDecision decision = DecideConnect(rules, endpoint);
  if (decision.action == Action::kDeny) return decision;
  bool may_be_private = endpoint.name.empty() || endpoint.name == kLocalhost;
  const NetworkDecision by_address =
      DecideConnect(rules, {.address = address, .port = endpoint.port});
  if (by_address.rule != nullptr && by_address.action == Action::kDeny) return by_address;
  NetworkDecision refusal{Action::kDeny, NetworkDecision::Reason::kNotPublic, decision.rule};
  for (const HostRule& rule : rules.hosts) {
    if (!rule.allow_private || !RuleMatches(rule, endpoint)) continue;
    const Lapse* const lapse = FindLapse(rules, rule);
    may_be_private = may_be_private || lapse == nullptr;
    if (lapse != nullptr) refusal = LapsedDecision(rule, *lapse);
  }
  return may_be_private || Classify(address) == AddressClass::kPublic ? decision : refusal;
}

bool SecretApplies(const SecretRule& secret, const Endpoint& endpoint) {
  return std::ranges::any_of(secret.hosts, [&](const HostPattern& pattern) {
    return Matches(pattern, Action::kAllow, endpoint);
  });
}

}  // namespace cordon
