// The `network` section.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/policy/origin.h"
#include "compiler/policy/syscall_rules.h"

namespace cordon {

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;

  bool operator==(const PortRange&) const = default;
};

struct HostPattern {
  enum class Kind {
    kName,     // "a.com"
    kBelow,    // "*.a.com"
    kAnyName,  // "*"
    kIpv4,     // "10.0.0.1" or "10.0.0.0/8"
    kIpv6,     // "[::1]" or "[fd00::/8]"
    kPending,  // It holds a param that is still required.
  };
  Kind kind = Kind::kName;
  // A name in lower case, without "*." or a final dot; or an address as inet_ntop writes it.
  std::string host;
  unsigned prefix_length = 0;      // For addresses. No bit of `host` is set beyond it.
  std::optional<PortRange> ports;  // If absent: 80 and 443 for a grant, and every port for a deny.

  std::string ToString() const;  // As a policy would write it.
  bool operator==(const HostPattern&) const = default;
};

// One method and one path of a statement in an HTTP block.
struct HttpRule {
  Action action = Action::kAllow;  // kAllow, kAsk or kDeny.
  std::string method;
  std::string path;  // A glob, in which a backslash makes the next character literal.
  Origin origin;
  bool quiet = false;  // Only for kDeny: expected, so not a violation.
};

struct HostRule {
  Action action = Action::kAllow;  // kAllow, kAsk or kDeny.
  HostPattern pattern;
  bool allow_private = false;                 // The name may resolve to a non-public address.
  std::optional<std::vector<HttpRule>> http;  // An empty block allows no request.
  Origin origin;
  bool quiet = false;  // Only for kDeny: expected, so not a violation.
};

// Of two rules that match, the greater decides. A deny that is reported beats a quiet one.
template <typename Rule>
constexpr std::pair<Action, bool> Strictness(const Rule& rule) {
  return {rule.action, !rule.quiet};
}

struct SecretRule {
  std::string name;
  std::vector<HostPattern> hosts;
  std::string header = "Authorization";
  Origin origin;
};

struct NetworkRules {
  std::vector<HostRule> hosts;
  std::vector<SecretRule> secrets;
  std::vector<Setting<uint16_t>> published;
};

}  // namespace cordon
