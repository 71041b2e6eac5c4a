// What the gateway reports to the monitor about a lookup, a connection or a request. The monitor
// makes the event, so that the gateway can journal nothing else.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/network_evaluate.h"

namespace cordon::enforcer {

// Why something was refused. The first five are the evaluator's reasons, in its order.
enum class Refusal {
  kRule,
  kDefault,
  kNotPublic,
  kNoLine,
  kAmbiguousPath,
  kNameMismatch,
  kMalformed,
  kNotHttp,
  kNoAuthority,
  kUdp,
  kApproval,
  kLimit,
  kReload,
};

inline constexpr std::array<std::string_view, 13> kRefusalNames = {
    "rule",          "default",   "not-public", "no-line",      "ambiguous-path",
    "name-mismatch", "malformed", "not-http",   "no-authority", "udp",
    "approval",      "limit",     "reload"};

inline constexpr size_t kMaxReportedBytes = 4096;

// The process that holds a socket.
struct Owner {
  uint64_t pid = 0;  // In the sandbox. 0 if it is not known.
  std::string program;
};

struct Report {
  enum class Kind { kDns, kConnect, kHttp };

  Kind kind = Kind::kConnect;
  std::optional<Refusal> refusal;
  std::string target;
  std::string rule;
  Owner owner;
  std::string type;  // A lookup's record type.
  std::string address;
  std::string proxy;
  std::string method;
  std::string path;
  std::string error;  // What failed, or what exactly was refused.
  std::vector<std::string> secrets;
  uint64_t connection = 0;
  uint64_t status = 0;
  uint64_t bytes_out = 0;
  uint64_t bytes_in = 0;
  uint64_t duration_ms = 0;
  bool open = false;  // It has not ended yet, and will be reported again.
  bool inbound = false;
  bool tls = false;
  bool quiet = false;  // The policy expects the refusal.

  // Sets `rule`, and `refusal` and `quiet` if the decision is a deny.
  void Take(const NetworkDecision& decision);

  // Completes "refused …", as in "by p.cordon:4". It may hold the workload's bytes.
  std::string Why() const;

  // Cuts each text to kMaxReportedBytes.
  void Shorten();
};

}  // namespace cordon::enforcer
