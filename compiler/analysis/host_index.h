// Finds the host patterns that match a name or an address without trying them all.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/policy/network_evaluate.h"

namespace cordon {

// If the pattern has no ports, returns those that `action` implies.
std::vector<PortRange> PortsOf(const HostPattern& pattern, Action action);

class HostIndex {
 public:
  // `pattern` must outlive the index. It gets the next number from 0. A pending one matches
  // nothing.
  void Add(const HostPattern& pattern, Action action);

  // The numbers of the patterns that match at some port, in order. The port of `host` is unused.
  std::vector<uint32_t> Matching(Endpoint host) const;

  // Returns a host that `pattern` matches. A name is chosen to match as few other patterns as
  // possible.
  Endpoint Typical(const HostPattern& pattern) const;

  // Representative names: any name matches the same patterns as one of these.
  std::vector<Endpoint> TypicalNames() const;
  // Representative addresses: any address has the same matches and class as one of these.
  std::vector<Endpoint> TypicalAddresses() const;

 private:
  using Block = std::pair<IpAddress, unsigned>;

  void AddHolders(const IpAddress& address, std::vector<uint32_t>& into) const;

  std::vector<std::pair<const HostPattern*, Action>> patterns_;
  std::map<std::string_view, std::vector<uint32_t>> names_;
  std::map<std::string_view, std::vector<uint32_t>> below_;  // "" for `*`.
  std::map<Block, std::vector<uint32_t>> blocks_;
  std::set<unsigned> lengths_;
};

}  // namespace cordon
