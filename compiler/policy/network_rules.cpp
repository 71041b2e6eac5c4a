#include "compiler/policy/network_rules.h"

namespace cordon {

std::string HostPattern::ToString() const {
  std::string text = host;
  if (kind == Kind::kBelow) text.insert(0, "*.");
  if (kind == Kind::kAnyName) text = '*';
  if ((kind == Kind::kIpv4 && prefix_length < 32) || (kind == Kind::kIpv6 && prefix_length < 128)) {
    text += "/" + std::to_string(prefix_length);
  }
  if (kind == Kind::kIpv6) text = '[' + text + ']';
  if (ports) text += ":" + std::to_string(ports->first);
  if (ports && ports->last != ports->first) text += "-" + std::to_string(ports->last);
  return text;
}

}  // namespace cordon
