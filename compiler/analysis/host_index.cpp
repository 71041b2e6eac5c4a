// The index only narrows the search. The reference evaluator decides each match.
#include "compiler/analysis/host_index.h"

#include <algorithm>

namespace cordon {
namespace {

unsigned AddressBits(const IpAddress& address) { return address.is_ipv6 ? 128 : 32; }

IpAddress Masked(IpAddress address, unsigned length) {
  for (unsigned byte = length / 8; byte < address.bytes.size(); ++byte) {
    address.bytes[byte] &= byte == length / 8 ? 0xff00 >> length % 8 : 0;
  }
  return address;
}

// The first address after a block. After the last block it wraps around.
IpAddress After(IpAddress first, unsigned length) {
  for (unsigned bit = length; bit-- > 0;) {
    uint8_t& byte = first.bytes[bit / 8];
    byte ^= 0x80 >> bit % 8;
    if ((byte & 0x80 >> bit % 8) != 0) break;
  }
  return first;
}

// Where IPv6 embeds IPv4: the prefix, and its length.
std::vector<std::pair<IpAddress, unsigned>> Embeddings() {
  return {{*IpAddress::Parse("::"), 96},
          {*IpAddress::Parse("::ffff:0:0"), 96},
          {*IpAddress::Parse("64:ff9b::"), 96},
          {*IpAddress::Parse("2002::"), 16}};
}

void Append(const auto& map, const auto& key, std::vector<uint32_t>& into) {
  const auto found = map.find(key);
  if (found != map.end()) into.insert(into.end(), found->second.begin(), found->second.end());
}

}  // namespace

std::vector<PortRange> PortsOf(const HostPattern& pattern, Action action) {
  if (pattern.ports) return {*pattern.ports};
  if (action == Action::kDeny) return {{1, UINT16_MAX}};
  return {{80, 80}, {443, 443}};
}

void HostIndex::Add(const HostPattern& pattern, Action action) {
  const uint32_t number = patterns_.size();
  patterns_.emplace_back(&pattern, action);
  if (pattern.kind == HostPattern::Kind::kName) names_[pattern.host].push_back(number);
  if (pattern.kind == HostPattern::Kind::kBelow || pattern.kind == HostPattern::Kind::kAnyName) {
    below_[pattern.host].push_back(number);
  }
  if (pattern.kind == HostPattern::Kind::kIpv4 || pattern.kind == HostPattern::Kind::kIpv6) {
    blocks_[{*IpAddress::Parse(pattern.host), pattern.prefix_length}].push_back(number);
    lengths_.insert(pattern.prefix_length);
  }
}

void HostIndex::AddHolders(const IpAddress& address, std::vector<uint32_t>& into) const {
  for (const unsigned length : lengths_) {
    if (length <= AddressBits(address))
      Append(blocks_, Block{Masked(address, length), length}, into);
  }
}

std::vector<uint32_t> HostIndex::Matching(Endpoint host) const {
  std::vector<uint32_t> found;
  if (host.name.empty()) {
    AddHolders(host.address, found);
    if (const auto embedded = EmbeddedIpv4(host.address)) AddHolders(*embedded, found);
    Append(names_, kLocalhost, found);
  } else {
    const std::string_view name = host.name;
    Append(names_, name, found);
    Append(below_, "", found);
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      Append(below_, name.substr(dot + 1), found);
    }
    if (name == kLocalhost) AddHolders(kLoopback4, found);
  }
  std::erase_if(found, [&](uint32_t number) {
    const auto& [pattern, action] = patterns_[number];
    host.port = pattern->ports ? pattern->ports->first : 443;
    return !Matches(*pattern, action, host);
  });
  std::ranges::sort(found);
  return found;
}

Endpoint HostIndex::Typical(const HostPattern& pattern) const {
  if (pattern.kind == HostPattern::Kind::kName) return {pattern.host};
  if (pattern.kind == HostPattern::Kind::kIpv4 || pattern.kind == HostPattern::Kind::kIpv6) {
    return {.address = *IpAddress::Parse(pattern.host)};
  }
  std::string name = "x." + pattern.host;
  if (pattern.kind == HostPattern::Kind::kAnyName)
    name = below_.contains("example") ? "x" : "x.example";
  while (names_.contains(name)) name.insert(0, "x");
  return {name};
}

std::vector<Endpoint> HostIndex::TypicalNames() const {
  std::vector<Endpoint> hosts;
  for (const auto* const map : {&names_, &below_}) {
    for (const auto& [name, numbers] : *map) {
      hosts.push_back(Typical(*patterns_[numbers.front()].first));
    }
  }
  if (!names_.contains(kLocalhost)) hosts.push_back({std::string(kLocalhost)});
  return hosts;
}

std::vector<Endpoint> HostIndex::TypicalAddresses() const {
  if (blocks_.empty() && !names_.contains(kLocalhost)) return {};
  std::vector<Block> blocks = Embeddings();
  for (const auto& [block, numbers] : blocks_) blocks.push_back(block);
  const bool has_ipv6 = !blocks_.empty() && blocks_.rbegin()->first.first.is_ipv6;
  std::ranges::copy(ClassBlocks(), std::back_inserter(blocks));
  blocks.insert(blocks.end(), {{kLoopback4, 32}, {kLoopback6, 128}});
  const std::vector<Block> embeddings = has_ipv6 ? Embeddings() : std::vector<Block>();
  std::set<IpAddress> edges;
  for (const auto& [first, length] : blocks) {
    for (const IpAddress& edge : {first, After(first, length)}) {
      edges.insert(edge);
      if (edge.is_ipv6) continue;
      for (auto [image, start] : embeddings) {
        std::copy_n(edge.bytes.begin(), 4, image.bytes.begin() + start / 8);
        edges.insert(image);
      }
    }
  }
  std::vector<Endpoint> hosts;
  hosts.reserve(edges.size());
  for (const IpAddress& edge : edges) hosts.push_back({.address = edge});
  return hosts;
}

}  // namespace cordon
