// Takes one host for each class of names and addresses that some rule tells apart, and for each one
// sweeps over the ports at which a matching rule begins or ends.
#include <algorithm>
#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/compare_budgets.h"
#include "compiler/analysis/compare_sections.h"
#include "compiler/analysis/host_index.h"
#include "compiler/policy/lapse_evaluate.h"
#include "support/text.h"

namespace cordon::compare {
namespace {

// One policy's decision for a host and a range of ports.
struct Stance {
  const HostRule* rule = nullptr;  // The rule that decides.
  const HostRule* private_rule = nullptr;
  std::vector<const HostRule*> blocks;
  std::vector<const HostRule*> lapsed_blocks;
  std::vector<const HostRule*> budgets;
  const HostRule* lapsed = nullptr;  // A matching rule that grants nothing any more.
  // The secrets, with their places.
  std::map<std::pair<std::string_view, std::string>, const SecretRule*> secrets;

  Action action() const { return rule == nullptr ? Action::kDeny : rule->action; }
  bool IsGranted() const { return action() != Action::kDeny; }
  bool IsDeniedByRule() const { return rule != nullptr && !IsGranted(); }
  bool IsQuiet() const { return rule != nullptr && rule->quiet; }
  Difference::Side Describe() const {
    if (rule == nullptr && lapsed != nullptr) return {"deny (lapsed)", lapsed->origin};
    return {std::string(ActionName(action())) + (IsQuiet() ? " quiet" : ""),
            rule == nullptr ? Origin() : rule->origin};
  }
};

using Stances = std::array<Stance, 2>;

uint16_t UsualPort(PortRange ports) {
  return ports.first <= 443 && 443 <= ports.last ? 443 : ports.first;
}

std::string Connect(const Endpoint& endpoint) {
  return "connect " + StringText(endpoint.ToString());
}

std::string OriginUrl(const Endpoint& endpoint) {
  if (endpoint.port == 80) return "http://" + endpoint.Host();
  return "https://" + (endpoint.port == 443 ? endpoint.Host() : endpoint.ToString());
}

// Completes "the secret is …".
std::string PlaceOf(const SecretRule& secret) {
  if (secret.form == SecretRule::Form::kSigV4) return "used to sign with SigV4";
  const bool in_query = secret.form == SecretRule::Form::kQuery;
  return "sent in " + (in_query ? "the query's " + secret.parameter : secret.header);
}

class NetworkComparison {
 public:
  NetworkComparison(const NetworkRules& before, const NetworkRules& after, Purpose purpose,
                    Differences& into)
      : rules_{&before, &after}, purpose_(purpose), into_(into) {
    for (const size_t side : {0, 1}) {
      const NetworkRules& rules = side == 0 ? before : after;
      for (const HostRule& rule : rules.hosts) Add({side, &rule.pattern, rule.action, &rule});
      for (const SecretRule& secret : rules.secrets) {
        for (const HostPattern& host : secret.hosts) {
          Add({side, &host, Action::kAllow, nullptr, &secret});
        }
      }
    }
  }

  // Names come first, because an address is also reached through each name that is granted.
  void Run() {
    for (const std::vector<Endpoint>& hosts : {index_.TypicalNames(), index_.TypicalAddresses()}) {
      for (const Endpoint& host : hosts) {
        if (Sweep(host)) continue;
        return into_.push_back(Undecided("network", "connect " + StringText(host.Host()), {}, {}));
      }
    }
    budgets_.Report(into_);
  }

 private:
  struct Item {
    size_t side;
    const HostPattern* pattern;
    Action action;
    const HostRule* rule = nullptr;
    const SecretRule* secret = nullptr;
  };
  // What a name that both policies grant may resolve to.
  enum class Reach { kPublic, kAny, kLoopback };
  struct GrantedName {
    std::string name;
    std::array<Difference::Side, 2> sides;
  };

  void Add(const Item& item) {
    const bool has_block = item.rule != nullptr && item.rule->http;
    budget_.left += kStepsPerRule * (1 + (has_block ? item.rule->http->size() : 0));
    // Each git line stands for many paths.
    if (has_block) budget_.left += 10 * kStepsPerRule * item.rule->operations.size();
    items_.push_back(item);
    index_.Add(*item.pattern, item.action);
  }

  bool Sweep(Endpoint host) {
    std::map<uint32_t, std::vector<uint32_t>> toggles;  // By port.
    for (const uint32_t number : index_.Matching(host)) {
      for (const PortRange ports : PortsOf(*items_[number].pattern, items_[number].action)) {
        toggles[ports.first].push_back(number);
        toggles[ports.last + 1].push_back(number);
      }
    }
    std::set<uint32_t> active;
    for (auto at = toggles.begin(); at != toggles.end(); ++at) {
      for (const uint32_t number : at->second) {
        if (!active.insert(number).second) active.erase(number);
      }
      if (!budget_.Spend(at->second.size() + active.size())) return false;
      if (active.empty()) continue;
      const PortRange ports{static_cast<uint16_t>(at->first),
                            static_cast<uint16_t>(std::next(at)->first - 1)};
      host.port = UsualPort(ports);
      Compare(host, ports, StancesOf(active));
    }
    return true;
  }

  Stances StancesOf(const std::set<uint32_t>& active) const {
    Stances stances;
    std::array<bool, 2> stands{};
    for (const uint32_t number : active) {
      const auto& [side, pattern, action, rule, secret] = items_[number];
      Stance& stance = stances[side];
      if (secret != nullptr) {
        const bool in_header = secret->form == SecretRule::Form::kHeader;
        stance.secrets.try_emplace(
            {secret->name, in_header ? llvm::StringRef(secret->header).lower() : PlaceOf(*secret)},
            secret);
        continue;
      }
      const bool lapsed = FindLapse(*rules_[side], *rule) != nullptr;
      stands[side] = stands[side] || !lapsed;
      if (lapsed) stance.lapsed = rule;
      if ((!lapsed || rule->action != Action::kAllow) &&
          (stance.rule == nullptr || Strictness(*rule) > Strictness(*stance.rule))) {
        stance.rule = rule;
      }
      if (rule->allow_private && !lapsed) stance.private_rule = rule;
      if (rule->http) stance.blocks.push_back(rule);
      if (rule->http && lapsed) stance.lapsed_blocks.push_back(rule);
      if (rule->upload || rule->rate) stance.budgets.push_back(rule);
    }
    for (const size_t side : {0, 1}) {
      if (!stands[side]) stances[side].rule = nullptr;
    }
    return stances;
  }

  // `what` distinguishes the kinds of difference that the same two rules can cause.
  void Report(const std::string& what, const Endpoint& endpoint, Difference difference) {
    difference.section = "network";
    const auto [group, added] = groups_.try_emplace(
        {what, difference.effect, KeyOf(difference.before.origin), KeyOf(difference.after.origin)},
        into_.size());
    if (added) return into_.push_back(std::move(difference));
    // An address block has many boundaries, and reporting each would add nothing.
    Difference& first = into_[group->second];
    if (!endpoint.name.empty() && first.example != difference.example) {
      first.also.push_back(endpoint.ToString());
    }
  }

  // `has` is the side that grants it.
  void ReportGrant(size_t has, const std::string& example, const std::string& note,
                   const Endpoint& endpoint, Difference::Side granted, Difference::Side lacking) {
    if (has == 0) std::swap(granted, lacking);
    Report(
        note, endpoint,
        {has == 1 ? Effect::kWider : Effect::kNarrower, "", example, lacking, granted, {}, note});
  }

  void Compare(const Endpoint& endpoint, PortRange ports, const Stances& stances) {
    const auto& [before, after] = stances;
    if (before.action() != after.action()) {
      const size_t milder = after.action() < before.action() ? 1 : 0;
      const bool with_block = !stances[milder].blocks.empty();
      ReportGrant(milder, Connect(endpoint), with_block ? "for what its HTTP block permits" : "",
                  endpoint, stances[milder].Describe(), stances[1 - milder].Describe());
    } else if (before.IsQuiet() != after.IsQuiet()) {
      const size_t quiet = after.IsQuiet() ? 1 : 0;
      ReportGrant(quiet, Connect(endpoint), "", endpoint, stances[quiet].Describe(),
                  stances[1 - quiet].Describe());
    }
    for (const size_t side : {1, 0}) {
      CompareSecrets(endpoint, side, stances[side], stances[1 - side]);
      if (endpoint.name.empty() && stances[1 - side].IsDeniedByRule() &&
          !stances[side].IsDeniedByRule()) {
        CompareBehindNames(endpoint.address, ports, side, stances[1 - side]);
      }
    }
    if (before.IsGranted() && after.IsGranted()) CompareGranted(endpoint, ports, stances);
  }

  void CompareGranted(const Endpoint& endpoint, PortRange ports, const Stances& stances) {
    const auto& [before, after] = stances;
    const bool resolves = !endpoint.name.empty() && endpoint.name != kLocalhost;
    for (const size_t side : {1, 0}) {
      const Stance& has = stances[side];
      const Stance& other = stances[1 - side];
      if (resolves && has.private_rule != nullptr && other.private_rule == nullptr) {
        ReportGrant(side, Connect(endpoint),
                    "if the name resolves to an address that is not public", endpoint,
                    {has.Describe().verdict, has.private_rule->origin},
                    {"deny", other.rule->origin});
      }
      if (has.blocks.empty() && !other.blocks.empty()) {
        ReportGrant(side, Connect(endpoint), "for any request or protocol", endpoint,
                    has.Describe(), {"only what a block permits", other.blocks.front()->origin});
      }
    }
    const std::pair<Blocks, Blocks> blocks{{before.rule, before.blocks, before.lapsed_blocks},
                                           {after.rule, after.blocks, after.lapsed_blocks}};
    if (!before.blocks.empty() && !after.blocks.empty() && compared_.insert(blocks).second) {
      CompareBlocks(blocks.first, blocks.second, OriginUrl(endpoint), purpose_, budget_, into_);
    }
    if (!before.budgets.empty() || !after.budgets.empty()) {
      budget_.Spend(before.budgets.size() * after.budgets.size());
      budgets_.Add({before.budgets, after.budgets}, {before.Describe(), after.Describe()},
                   Connect(endpoint));
    }
    if (endpoint.name.empty()) return;
    const bool is_private = before.private_rule != nullptr && after.private_rule != nullptr;
    const Reach unless_local = is_private ? Reach::kAny : Reach::kPublic;
    granted_names_.try_emplace(
        {resolves ? unless_local : Reach::kLoopback, ports.first, ports.last},
        GrantedName{endpoint.name, {before.Describe(), after.Describe()}});
  }

  void CompareBehindNames(const IpAddress& address, PortRange ports, size_t side,
                          const Stance& denying) {
    const bool is_public = Classify(address) == AddressClass::kPublic;
    const bool is_localhost = address.ToString() == "::1" || address.ToString() == "127.0.0.1";
    for (const auto& [key, granted] : granted_names_) {
      const auto& [reach, first, last] = key;
      if (!budget_.Spend(1)) {
        return Report("undecided", {}, Undecided("network", "denied addresses", {}, {}));
      }
      if (first > ports.last || last < ports.first || (reach == Reach::kPublic && !is_public) ||
          (reach == Reach::kLoopback && !is_localhost)) {
        continue;
      }
      const Endpoint endpoint{
          granted.name, {}, UsualPort({std::max(first, ports.first), std::min(last, ports.last)})};
      Difference difference{side == 1 ? Effect::kWider : Effect::kNarrower,
                            "",
                            Connect(endpoint),
                            side == 1 ? denying.Describe() : granted.sides[0],
                            side == 1 ? granted.sides[1] : denying.Describe(),
                            {},
                            "if the name resolves to " + address.ToString()};
      return Report("behind", {}, std::move(difference));
    }
  }

  void CompareSecrets(const Endpoint& endpoint, size_t side, const Stance& has,
                      const Stance& other) {
    if (purpose_ == Purpose::kCeiling && !has.IsGranted()) return;
    for (const auto& [key, secret] : has.secrets) {
      if (other.secrets.contains(key)) continue;
      ReportGrant(side, "secret " + secret->name + " for " + StringText(endpoint.ToString()), "",
                  endpoint, {PlaceOf(*secret), secret->origin}, {"not sent"});
    }
  }

  std::array<const NetworkRules*, 2> rules_;
  Purpose purpose_;
  Differences& into_;
  std::vector<Item> items_;
  HostIndex index_;
  StepBudget budget_{kBaseSteps};
  BudgetComparison budgets_;
  std::map<std::tuple<std::string, Effect, OriginKey, OriginKey>, size_t> groups_;
  std::set<std::pair<Blocks, Blocks>> compared_;
  std::map<std::tuple<Reach, uint16_t, uint16_t>, GrantedName> granted_names_;
};

// The rules whose host holds a param that is still required, each by its whole text.
struct Pending {
  Origin origin;
  bool grants = true;
  bool restricts = false;
  const HostRule* rule = nullptr;
};

std::map<std::string, Pending> PendingRules(const NetworkRules& rules) {
  std::map<std::string, Pending> pending;
  for (const HostRule& rule : rules.hosts) {
    if (rule.pattern.kind != HostPattern::Kind::kPending) continue;
    std::string text = std::string(ActionName(rule.action)) + " " + StringText(rule.pattern.host) +
                       (rule.allow_private ? " private" : "") + (rule.quiet ? " quiet" : "") +
                       BudgetText(rule);
    text += Printable(UntilText(rule));
    if (rule.http) {
      std::set<std::string> lines;
      for (const HttpRule& line : *rule.http) {
        lines.insert(llvm::join_items(' ', ActionName(line.action).data(), line.method,
                                      StringText(line.path)) +
                     (line.quiet ? " quiet" : ""));
      }
      for (const OperationRule& line : rule.operations) lines.insert(Printable(line.ToString()));
      text += " { " + llvm::join(lines, "; ") + " }";
    }
    pending[text] = {rule.origin, rule.action != Action::kDeny,
                     rule.action != Action::kAllow || rule.NeedsHttp() || rule.upload, &rule};
  }
  for (const SecretRule& secret : rules.secrets) {
    for (const HostPattern& host : secret.hosts) {
      if (host.kind != HostPattern::Kind::kPending) continue;
      SecretRule one = secret;
      one.hosts = {host};
      pending[Printable(one.ToString())] = {secret.origin};
    }
  }
  return pending;
}

// Returns `rules` with a rule for every host and port in place of a pending one.
NetworkRules WithAnyHost(NetworkRules rules, HostRule rule) {
  constexpr PortRange kAll{1, UINT16_MAX};
  for (const HostPattern& pattern : {HostPattern{HostPattern::Kind::kAnyName, "", 0, kAll},
                                     HostPattern{HostPattern::Kind::kName, "localhost", 0, kAll},
                                     HostPattern{HostPattern::Kind::kIpv4, "127.0.0.0", 8, kAll},
                                     HostPattern{HostPattern::Kind::kIpv4, "0.0.0.0", 0, kAll},
                                     HostPattern{HostPattern::Kind::kIpv6, "::", 0, kAll}}) {
    rule.pattern = pattern;
    rules.hosts.push_back(rule);
  }
  return rules;
}

void ComparePending(const NetworkRules& before, const NetworkRules& after, Purpose purpose,
                    bool already_wider, Differences& into) {
  constexpr size_t kMaxShared = 16;
  const std::string note = "it depends on a param that is still required; give it with --set";
  const std::map<std::string, Pending> was = PendingRules(before);
  const std::map<std::string, Pending> now = PendingRules(after);
  const auto report = [&](bool wider, Difference difference) {
    difference.effect = wider ? Effect::kWider : Effect::kNarrower;
    difference.section = "network";
    difference.note = note;
    difference.proved = false;
    into.push_back(std::move(difference));
  };
  size_t shared = 0;
  for (const auto& [text, rule] : was) {
    if (now.contains(text)) continue;
    report(rule.restricts,
           {.example = text, .before = {"present", rule.origin}, .after = {"absent"}});
  }
  for (const auto& [text, rule] : now) {
    const Difference added{
        .example = text, .before = {"absent"}, .after = {"present", rule.origin}};
    if (!was.contains(text)) report(rule.grants, added);
    if (!was.contains(text) || !rule.grants || rule.rule == nullptr || already_wider) continue;
    // Both have it, but it may name a host that only one of them restricts.
    if (++shared > kMaxShared) return report(true, added);
    Differences found;
    NetworkComparison(WithAnyHost(before, *was.at(text).rule), WithAnyHost(after, *rule.rule),
                      purpose, found)
        .Run();
    for (Difference& difference : found) {
      if (difference.effect != Effect::kWider) continue;
      report(true, std::move(difference));
      already_wider = true;
    }
  }
}

void ComparePublished(const NetworkRules& before, const NetworkRules& after, Differences& into) {
  std::map<uint16_t, std::array<Difference::Side, 2>> ports;
  for (const auto& [port, origin] : before.published) ports[port] = {{{"allow", origin}, {"deny"}}};
  for (const auto& [port, origin] : after.published) {
    ports.try_emplace(port, std::array<Difference::Side, 2>{{{"deny"}}}).first->second[1] = {
        "allow", origin};
  }
  for (const auto& [port, sides] : ports) {
    if (sides[0].verdict == sides[1].verdict) continue;
    into.push_back({sides[1].verdict == "allow" ? Effect::kWider : Effect::kNarrower, "network",
                    "publish " + std::to_string(port), sides[0], sides[1]});
  }
}

}  // namespace

void CompareNetwork(const NetworkRules& before, const NetworkRules& after, Purpose purpose,
                    Differences& into) {
  const size_t first = into.size();
  NetworkComparison(before, after, purpose, into).Run();
  const bool is_wider =
      std::ranges::count(std::span(into).subspan(first), Effect::kWider, &Difference::effect) > 0;
  ComparePending(before, after, purpose, is_wider, into);
  ComparePublished(before, after, into);
}

}  // namespace cordon::compare
