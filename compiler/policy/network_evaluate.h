// The reference evaluator of the `network` section. The gateway decides with these same functions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/policy/network_address.h"
#include "compiler/policy/network_rules.h"

namespace cordon {

inline constexpr std::string_view kLocalhost = "localhost";

// A name in lower case without its final dot. Empty if no rule could name it: a label has a byte
// other than letters, digits, '-' and '_', or the name is too long, or it ends in a number like an
// address.
std::optional<std::string> CanonicalName(std::string_view name);

// What the workload connects to: a name or an address, and a port.
struct Endpoint {
  std::string name;  // Canonical. Empty when it goes by `address`.
  IpAddress address;
  uint16_t port = 0;

  // "a.com:443", "192.0.2.1:22" or "[::1]:80". An IPv4-mapped address becomes IPv4.
  static std::optional<Endpoint> Parse(std::string_view text,
                                       std::optional<uint16_t> default_port = std::nullopt);
  std::string Host() const;      // With brackets around an IPv6 address.
  std::string ToString() const;  // "HOST:PORT"

  bool operator==(const Endpoint&) const = default;
};

struct NetworkDecision {
  enum class Reason {
    kRule,
    kDefault,        // No rule matches.
    kNotPublic,      // `rule` grants the name, but does not say `private`.
    kNoLine,         // `rule` has an HTTP block, and no line of any block matches.
    kAmbiguousPath,  // `rule` has an HTTP block, and the path has no single reading.
    kLapsed,         // `rule` would grant it, but for `lapse`.
    kUpload,         // The `upload` of `rule` is spent.
    kRate,           // The `rate` of `rule` is reached.
  };
  // The protocol in which a request must be read before it may pass.
  enum class Inspect { kNone, kGit, kMcp };

  Action action = Action::kDeny;  // kAllow, kAsk or kDeny.
  Reason reason = Reason::kDefault;
  const HostRule* rule = nullptr;
  const HttpRule* line = nullptr;            // Set if a line of `rule`'s block decided.
  const OperationRule* operation = nullptr;  // Set if a git or `tool` line decided.
  const Lapse* lapse = nullptr;              // For kLapsed.
  // Set by DecideRequest, also on a denial. Unless it is kNone, `action` only lets the request be
  // read: each operation in it needs DecideOperation, and what is not that protocol is refused.
  Inspect inspect = Inspect::kNone;
  // For kMcp: an HTTP line allows this GET or DELETE too. So it may pass without being MCP, if it
  // has no body and no upgrade.
  bool also_plain = false;

  Origin origin() const;  // Of `operation` or `line`, else of `rule`, else the default.
  bool quiet() const;     // Whether what decided is a `deny ... quiet`.
};

// `action` decides what an absent port means, and how the host's loopback is matched. "localhost"
// stands for 127.0.0.1 and ::1. Loopback is granted only by a rule that names it, or that names a
// block inside it.
bool Matches(const HostPattern& pattern, Action action, const Endpoint& endpoint);

// The mildest decision over all ports: a name is answered if some connection to it could be made.
NetworkDecision DecideLookup(const NetworkRules& rules, std::string_view name);

NetworkDecision DecideConnect(const NetworkRules& rules, const Endpoint& endpoint);

// The decision for a connection, once the endpoint's name has resolved to `address`.
NetworkDecision DecideResolved(const NetworkRules& rules, const Endpoint& endpoint,
                               const IpAddress& address);

// The first matching rule with an HTTP block or a `rate`. If there is one, the connection carries
// only HTTP.
const HostRule* FindHttpBlock(const NetworkRules& rules, const Endpoint& endpoint);

// Returns the stricter of the connection's decision and that of the HTTP blocks. On a tie, the HTTP
// line wins. `target` is a path as the client sent it, with or without a query.
//
// If a block has git lines, no HTTP line can grant a request that is git's. If it has `tool` lines,
// none can grant a POST at or below their path. `deny` and `ask` lines still restrict both.
NetworkDecision DecideRequest(const NetworkRules& rules, const Endpoint& endpoint,
                              std::string_view method, std::string_view target);

// Decides an operation by the git and `tool` lines alone. The request that holds it has passed
// DecideRequest, and so has had any `ask` of its host or of an HTTP line.
NetworkDecision DecideOperation(const NetworkRules& rules, const Endpoint& endpoint,
                                const Operation& operation);

// The mildest decision over all refs or tools. For kPush, it is that of an upload to LFS.
NetworkDecision DecideAnyOperation(const NetworkRules& rules, const Endpoint& endpoint,
                                   Operation::Kind kind, std::string_view path);

// A tool of a server on standard input and output. With no line for it, the reason is kDefault.
NetworkDecision DecideTool(const McpRules& rules, std::string_view tool);

// Why `rule` no longer grants, or null. A lapsed rule still restricts what other rules grant.
const Lapse* FindLapse(const NetworkRules& rules, const HostRule& rule);

inline NetworkDecision LapsedDecision(const HostRule& rule, const Lapse& lapse) {
  return {.reason = NetworkDecision::Reason::kLapsed, .rule = &rule, .lapse = &lapse};
}

// Whether requests to `endpoint` may carry the secret. It says nothing about access.
bool SecretApplies(const SecretRule& secret, const Endpoint& endpoint);

}  // namespace cordon
