#include "runtime-enforcer/sandbox/network/made_up_block.h"

#include <algorithm>

namespace cordon::enforcer {

const HostRule* FindGrantIn(const std::vector<HostRule>& rules, const IpAddress& block) {
  const HostRule* narrowest = nullptr;
  for (const HostRule& rule : rules) {
    const std::optional<IpAddress> first = IpAddress::Parse(rule.pattern.host);
    const unsigned length = rule.pattern.prefix_length;
    if (rule.action != Action::kDeny && first &&
        block.IsInBlock(*first, std::min(length, MadeUpPrefixLength(block.is_ipv6))) &&
        (narrowest == nullptr || length > narrowest->pattern.prefix_length)) {
      narrowest = &rule;
    }
  }
  return narrowest;
}

IpAddress ChooseMadeUpBlock(const std::vector<HostRule>& rules, bool ipv6) {
  std::vector<IpAddress> blocks;
  if (ipv6) {
    for (const uint8_t first : {0x2e, 0x2f, 0x31, 0x39})
      blocks.push_back({true, {first, 0x63, 0x6f, 0x72, 0x64, 0x6e}});
  } else {
    for (const uint8_t first : {28, 29, 22, 21, 26, 30}) blocks.push_back({false, {first, 67}});
  }
  return std::ranges::min(blocks, {}, [&](const IpAddress& block) {
    const HostRule* const rule = FindGrantIn(rules, block);
    return rule == nullptr ? 0 : rule->pattern.prefix_length + 1;
  });
}

}  // namespace cordon::enforcer
