// The block from which a run's names get their made-up addresses.
//
// Some clients refuse a name whose address is private or reserved. So each block is one that every
// library counts as public, and in which the internet has no host: the IPv4 ones are in networks
// that their owner does not use in public, and the IPv6 ones are not allocated.
#pragma once

#include <vector>

#include "compiler/policy/network_address.h"
#include "compiler/policy/network_rules.h"

namespace cordon::enforcer {

// A block has 65,536 addresses, which differ in their last two bytes.
constexpr unsigned MadeUpPrefixLength(bool ipv6) { return ipv6 ? 112 : 16; }

// The first block in which no rule grants an address. If every block has such a rule, as under
// "0.0.0.0/0", it is the one whose rules are the widest.
IpAddress ChooseMadeUpBlock(const std::vector<HostRule>& rules, bool ipv6);

// The narrowest rule that grants an address in `block`, or null.
const HostRule* FindGrantIn(const std::vector<HostRule>& rules, const IpAddress& block);

}  // namespace cordon::enforcer
