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
#include "runtime-enforcer/protocols/approval.h"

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
  kUpload,      // The rule's `upload` budget is spent.
  kRate,        // The rule's `rate` is exceeded.
  kLapsed,      // The rule's `until read` has come true.
  kRecordType,  // The gateway does not answer this type of lookup.
};

inline constexpr std::array<std::string_view, 17> kRefusalNames = {
    "rule",      "default",  "not-public",   "no-line", "ambiguous-path", "name-mismatch",
    "malformed", "not-http", "no-authority", "udp",     "approval",       "limit",
    "reload",    "upload",   "rate",         "lapsed",  "record-type"};

inline constexpr size_t kMaxReportedBytes = 4096;
inline constexpr size_t kMaxReportedRefs = 32;

// The process that holds a socket.
struct Owner {
  uint64_t pid = 0;  // In the sandbox. 0 if it is not known.
  std::string program;
  int64_t call = 0;  // As in audit::Event.
};

struct HttpFacts {
  uint64_t version = 0;  // 10, 11 or 20. 0 if it is not known.
  std::string grpc_status;
};

// What a request asks of a git or MCP server.
struct ReportedOperation {
  enum class Kind { kNone, kFetch, kPush, kDelete, kTool };

  Kind kind = Kind::kNone;  // kDelete if the first of `refs` is to be deleted.
  std::string name;         // The repository or the tool.
  // The refs of a push. Those that were refused, or are asked about, come first.
  std::vector<std::string> refs;
  uint64_t more_refs = 0;  // How many did not fit in `refs`.
  std::string arguments;   // A tool's, for the approver. They are not journalled.

  std::string_view Verb() const;  // The policy's word for it, or "".
  std::string Describe() const;   // Such as "push /acme/app to refs/heads/main".
  bool operator==(const ReportedOperation&) const = default;
};

// What became of a secret, apart from its ordinary use.
struct SecretNote {
  enum class Kind {
    kMisplaced,  // Its stand-in went to its own host, in a place where it is not replaced.
    kOtherHost,  // Its stand-in went to a host that the secret is not for.
    kRefreshed,  // Its source was read again. The report's `error` says if that failed.
  };

  Kind kind = Kind::kMisplaced;
  // Where the stand-in was, such as "the header X-Api-Key", or why the source was read: "reload",
  // "schedule" or "401".
  std::string detail;
  // For kMisplaced, the `secret` line that would replace it there, if any would. On a denial, the
  // `until read` of the rule.
  std::string line;
};

struct Report {
  // kTool is a call to an MCP server on standard input. Over HTTP, a call is a kHttp.
  // A kSecret has `note`, and one name in `secrets`.
  enum class Kind { kDns, kConnect, kHttp, kTool, kSecret };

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
  HttpFacts http;
  ReportedOperation operation;
  SecretNote note;

  // Sets `rule`, and `refusal` and `quiet` if the decision is a deny.
  void Take(const NetworkDecision& decision);

  // Completes "refused …", as in "by p.cordon:4". It may hold the workload's bytes.
  std::string Why() const;

  // The policy allows the lookup, but it got no answer.
  bool IsUnanswered() const { return kind == Kind::kDns && !refusal && !error.empty(); }

  // The line that tells a client why it was refused. It is safe to print.
  std::string Denial() const;

  // What an approver is asked.
  ApprovalRequest Question() const;

  // Cuts each text to kMaxReportedBytes, and the refs to kMaxReportedRefs.
  void Shorten();
};

}  // namespace cordon::enforcer
