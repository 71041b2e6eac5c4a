// A policy's hosts as the egress rules of a Kubernetes NetworkPolicy, which knows only addresses.
#pragma once

#include <vector>

#include "compiler/policy/network_address.h"
#include "compiler/targets/emission.h"

namespace cordon {

struct AddressBlock {
  IpAddress first;
  unsigned prefix_length = 0;

  bool Holds(const AddressBlock& other) const {
    return prefix_length <= other.prefix_length && other.first.IsInBlock(first, prefix_length);
  }
  std::string ToString() const { return first.ToString() + "/" + std::to_string(prefix_length); }
  auto operator<=>(const AddressBlock&) const = default;
};

// Grants TCP.
struct EgressRule {
  AddressBlock block;
  std::vector<AddressBlock> except;  // Each is strictly inside `block`.
  PortRange ports;
};

// Answers for the network section. A NetworkPolicy has no deny, so each denied range is subtracted
// from the grants.
std::vector<EgressRule> EgressRules(Emission& out);

}  // namespace cordon
