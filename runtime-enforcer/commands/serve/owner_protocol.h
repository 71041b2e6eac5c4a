// What the server and the monitor of one of its sandboxes say to each other. The monitor is a fork
// of the server, so each trusts the other. If the server's end closes, the run ends.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime-enforcer/commands/serve/requests.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/protocols/link.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer::serve::owner {

inline constexpr size_t kMaxMessageBytes = 64 << 20;
inline constexpr const char* kViolation = "the server and a sandbox's monitor lost step";

// Who the sandbox is for. As a message, it puts a sandbox on standby to use, unless that is stale.
struct Claim {
  Traits traits;
  std::string client;  // As the journal names it.
};
// The first message.
struct Launch {
  std::optional<Claim> claim;  // Without one, the sandbox is on standby.
  std::string snapshot;
  std::string replaces;
};
struct Stop {
  std::string reason;
};
struct Resolve {
  std::string question;
  Answer answer = Answer::kNo;
};
// Journals code that the interpreter is about to run. From then on, its denials are collected.
struct Code {
  uint64_t call = 0;
  std::string start;  // The code, or the first part of it.
  uint64_t size = 0;
  std::string digest;
};
struct TakeDenials {};
struct Ping {};

using ToMonitor = std::variant<Launch, Stop, Claim, Resolve, Code, TakeDenials, Ping>;

struct Ready {
  std::string run;
  std::string workdir;
  std::map<uint16_t, uint16_t> host_ports;
  std::vector<std::string> host_writes;  // The paths inside whose changes last on the host.
  std::string notes;                     // For standard error.
};
struct Notes {  // Later ones, such as an alert for the sink `stderr`.
  std::string lines;
};
// The answer to each message but Launch and Stop, in their order.
struct Done {
  bool ok = true;
  RunReport denials;
};

// A RunReport is the last message. The record is signed by then.
using ToServer = std::variant<Ready, Notes, Done, ApprovalRequest, RunReport>;

using MonitorEnd = Channel<ToMonitor, ToServer>;
using ServerEnd = Channel<ToServer, ToMonitor>;

}  // namespace cordon::enforcer::serve::owner
