#include "compiler/targets/network_policy.h"

#include <algorithm>
#include <set>

namespace cordon {
namespace {

struct Region {
  AddressBlock block;
  PortRange ports;
};

AddressBlock Block(std::string_view first, unsigned prefix_length) {
  return {*IpAddress::Parse(first), prefix_length};
}

// Empty for a name.
std::vector<Region> RegionsOf(const HostRule& rule) {
  const HostPattern& pattern = rule.pattern;
  if (pattern.kind != HostPattern::Kind::kIpv4 && pattern.kind != HostPattern::Kind::kIpv6)
    return {};
  const AddressBlock block = Block(pattern.host, pattern.prefix_length);
  if (pattern.ports) return {{block, *pattern.ports}};
  if (rule.action == Action::kDeny) return {{block, {1, UINT16_MAX}}};
  return {{block, {80, 80}}, {block, {443, 443}}};
}

// The IPv6 addresses that lead to IPv4 ones: see EmbeddedIpv4.
std::array<AddressBlock, 3> LeadingToIpv4() {
  return {Block("::", 80), Block("64:ff9b::", 32), Block("2002::", 16)};
}

bool IsOnTheHost(const AddressBlock& block) {
  return Block("127.0.0.0", 8).Holds(block) || Block("::", 80).Holds(block);
}

// The regions that are denied, or that only the gateway could allow.
std::vector<Region> Holes(const NetworkRules& network) {
  std::vector<Region> holes;
  for (const HostRule& rule : network.hosts) {
    if (rule.action == Action::kAllow && !rule.NeedsHttp() && !rule.upload) continue;
    for (const Region& region : RegionsOf(rule)) {
      if (!region.block.first.is_ipv6 && rule.action == Action::kDeny) {
        for (const AddressBlock& block : LeadingToIpv4()) holes.push_back({block, region.ports});
      }
      // The API server rejects IPv4-mapped addresses, and no packet has one.
      if (!Block("::ffff:0:0", 96).Holds(region.block)) holes.push_back(region);
    }
  }
  return holes;
}

void AddDifference(const Region& grant, const std::vector<Region>& holes,
                   std::vector<EgressRule>& rules) {
  std::set<unsigned> edges = {grant.ports.first, grant.ports.last + 1U};
  for (const Region& hole : holes) {
    if (!hole.block.Holds(grant.block) && !grant.block.Holds(hole.block)) continue;
    for (const unsigned edge : {unsigned{hole.ports.first}, hole.ports.last + 1U}) {
      if (grant.ports.first < edge && edge <= grant.ports.last) edges.insert(edge);
    }
  }
  for (auto edge = edges.begin(); std::next(edge) != edges.end(); ++edge) {
    const PortRange ports{static_cast<uint16_t>(*edge),
                          static_cast<uint16_t>(*std::next(edge) - 1)};
    std::set<AddressBlock> except;
    bool is_closed = false;
    for (const Region& hole : holes) {
      if (ports.first < hole.ports.first || ports.first > hole.ports.last) continue;
      is_closed = is_closed || hole.block.Holds(grant.block);
      if (grant.block.Holds(hole.block)) except.insert(hole.block);
    }
    if (!is_closed) rules.push_back({grant.block, {except.begin(), except.end()}, ports});
  }
}

}  // namespace

std::vector<EgressRule> EgressRules(Emission& out) {
  const NetworkRules& network = out.policy().network;
  out.Enforced(Unlisted::kNetwork, "where the cluster's network plugin enforces NetworkPolicy");
  out.Adds("traffic between the pod and its own node", "a NetworkPolicy need not stop it");
  const std::vector<Region> holes = Holes(network);
  std::vector<EgressRule> rules;
  for (const HostRule& rule : network.hosts) {
    const std::vector<Region> regions = RegionsOf(rule);
    if (rule.action == Action::kDeny) {
      out.Enforced(rule);
    } else if (regions.empty()) {
      out.Cannot(rule, Feature::kHostRules,
                 "a NetworkPolicy knows addresses and no names; the host would be out of reach");
    } else if (IsOnTheHost(regions.front().block)) {
      out.Cannot(rule, Feature::kHostRules, "a pod has its own loopback, and cannot reach another");
    } else if (rule.action == Action::kAsk) {
      out.Cannot(rule, Feature::kApprovals, "there is nobody to ask; it would be denied");
    } else if (rule.http) {
      out.Cannot(rule, Feature::kHttpRules,
                 "a NetworkPolicy cannot see requests; the address would be denied");
    } else if (!rule.until_read.empty()) {
      out.Cannot(rule, Feature::kUntilRead,
                 "a NetworkPolicy cannot see what is read; the address would be denied");
    } else if (rule.upload || rule.rate) {
      out.Cannot(rule, Feature::kBudgets,
                 "a NetworkPolicy counts nothing; the address would be denied");
    } else {
      for (const Region& region : regions) AddDifference(region, holes, rules);
      const AddressBlock& block = regions.front().block;
      const auto meets = [&](const AddressBlock& other) {
        return (other.Holds(block) || block.Holds(other)) &&
               std::ranges::count(holes, other, &Region::block) != 0;
      };
      if (std::ranges::any_of(LeadingToIpv4(), meets)) {
        out.Stricter(rule, "an IPv4 address is denied, so all that lead to IPv4 are left out");
      }
      out.Enforced(rule);
    }
  }
  for (const SecretRule& rule : network.secrets) {
    out.Cannot(rule, Feature::kSecrets,
               "only 'cordon run' has the gateway; the workload would not get the secret");
  }
  for (const auto& port : network.published) {
    out.Cannot(port, Feature::kPublish,
               "nothing may connect to the pod; 'kubectl port-forward' reaches the port");
  }
  return rules;
}

}  // namespace cordon
