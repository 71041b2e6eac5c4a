// The `network` and `mcp` sections.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/policy/origin.h"
#include "compiler/policy/path.h"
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

// What a request asks of a git or MCP server.
struct Operation {
  enum class Kind { kFetch, kPush, kDelete, kTool };
  Kind kind = Kind::kFetch;
  // A repository without its ".git", or the path of an MCP server. A normal request path, or "/"
  // for a server on standard input and output.
  std::string path;
  std::string name;  // A ref or a tool. Empty for kFetch.
};

// "fetch", "push", "delete" or "tool".
std::string_view OperationName(Operation::Kind kind);

// One path and one name of a `fetch`, `push`, `delete` or `tool` line.
struct OperationRule {
  Action action = Action::kAllow;  // kAllow, kAsk or kDeny.
  Operation::Kind kind = Operation::Kind::kFetch;
  std::string path = "/**";  // A glob, as in HttpRule.
  std::string name;          // A glob for refs or tools. Empty for kFetch.
  Origin origin;
  bool quiet = false;  // Only for kDeny: expected, so not a violation.

  std::string ToString() const;  // As a policy would write it.
};

// At most `count` requests in any stretch of `window_ms`.
struct RequestRate {
  uint64_t count = 0;
  uint64_t window_ms = 0;

  bool operator==(const RequestRate&) const = default;
};

struct HostRule {
  Action action = Action::kAllow;  // kAllow, kAsk or kDeny.
  HostPattern pattern;
  bool allow_private = false;                 // The name may resolve to a non-public address.
  std::optional<std::vector<HttpRule>> http;  // An empty block allows no request.
  Origin origin;
  bool quiet = false;                     // Only for kDeny: expected, so not a violation.
  std::vector<OperationRule> operations;  // The rest of the block. If there are any, `http` is set.
  std::vector<Path> until_read;           // Globs, as in `hide`.
  std::optional<uint64_t> upload;         // In bytes, for the whole run.
  std::optional<RequestRate> rate;

  // Whether the gateway must see each request, and so opens TLS.
  bool NeedsHttp() const { return http || rate; }
};

// Of two rules that match, the greater decides. A deny that is reported beats a quiet one.
template <typename Rule>
constexpr std::pair<Action, bool> Strictness(const Rule& rule) {
  return {rule.action, !rule.quiet};
}

// A `sigv4` secret is the secret access key. These variables hold the rest of the credentials.
inline constexpr std::string_view kAwsKeyIdVariable = "AWS_ACCESS_KEY_ID";
inline constexpr std::string_view kAwsSessionTokenVariable = "AWS_SESSION_TOKEN";

// Several rules may have the same name.
struct SecretRule {
  enum class Form { kHeader, kQuery, kSigV4 };
  std::string name;
  std::vector<HostPattern> hosts;
  std::string header = "Authorization";  // For kHeader.
  Origin origin;
  Form form = Form::kHeader;
  std::string parameter;  // For kQuery: its name, which needs no escaping.

  std::string ToString() const;  // As a policy would write it.
};

// The workload has read `file`, which `pattern` of an `until read` matches.
struct Lapse {
  Path pattern;
  std::string file;
};

struct NetworkRules {
  std::vector<HostRule> hosts;
  std::vector<SecretRule> secrets;
  std::vector<Setting<uint16_t>> published;
  std::vector<Lapse> lapses;  // Empty in a policy. A run adds to it, and a reload keeps it.
};

// The `mcp` section: the workload is an MCP server on standard input and output.
struct McpRules {
  std::vector<OperationRule> tools;  // With none, no tool may be called.
  Origin origin;
};

}  // namespace cordon
