// What `cordon approve`, `stop`, `reload` and `snapshot` say to a run's monitor. A client sends
// Hello and one request, and gets one reply.
//
// The client may be of another version than the run. So Hello and Refused never change, and each
// stays the first of its list. Raise kVersion when any other message changes, here or in
// commands/calls/caller_protocol.h; a test fails until you do.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "audit/store/run_facts.h"
#include "compiler/policy/network_rules.h"
#include "runtime-enforcer/admission/admission.h"
#include "runtime-enforcer/admission/config.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/protocols/approval.h"
#include "runtime-enforcer/protocols/request_table.h"
#include "runtime-enforcer/protocols/snapshot_summary.h"

namespace cordon::enforcer::control {

inline constexpr uint32_t kVersion = 4;
inline constexpr const char* kOtherVersion = "another version of Cordon started this run";
inline constexpr size_t kMaxMessageBytes = 64 << 20;

// It comes with the descriptor that control_socket.h describes.
struct Hello {
  uint32_t version = kVersion;
  std::string user;
};
struct List {};  // The reply is Waiting.
struct Resolve {
  std::string id;
  Answer answer = Answer::kNo;
};
struct Stop {};      // After its reply, the monitor hangs up once it has written the record.
struct Describe {};  // The reply is Description.
struct Reload {
  audit::PolicyReload policy;
  std::vector<HostRule> hosts;
};

struct Save {  // The reply is a snapshot::Summary.
  std::string name;
};
struct Recall {};  // The reply is Recipe.

using Request = std::variant<Hello, List, Resolve, Stop, Describe, Reload, Save, Recall>;

struct Refused {
  std::string reason;
};
struct Done {
  std::string warning;  // Whole lines, or "".
};
struct Waiting {
  std::vector<ApprovalRequest> requests;
};
// The run's policy, and the flags that admitted it.
struct Description {
  std::string policy_json;
  std::string path;
  std::string name;
  std::vector<std::string> set;
  std::vector<std::string> trust;
  std::vector<std::string> accept_missing;
};

// How to start another detached sandbox like this one.
struct Recipe {
  AdmissionRequest asked;
  ConfigFlags config;
  std::optional<Isolation> isolation;
  std::map<std::string, std::string> labels;
  std::optional<std::chrono::milliseconds> idle_limit;  // Absent if a program owns the run.
  std::string folder;
  uint32_t umask = 0;
  std::map<std::string, std::string> variables;
  std::string policy_digest;  // Of the policy that is in force.
  std::string snapshot;       // The one that the run saved last, or else began from.
};

using Reply = std::variant<Refused, Done, Waiting, Description, snapshot::Summary, Recipe>;

enum class Stage { kNew, kGreeted, kServed };

// A violation ends only that client's connection.
inline constexpr RequestTable kFromClient{kOtherVersion,
                                          Accept<Hello>({Stage::kNew}, Stage::kGreeted),
                                          Accept<List>({Stage::kGreeted}, Stage::kServed),
                                          Accept<Resolve>({Stage::kGreeted}, Stage::kServed),
                                          Accept<Stop>({Stage::kGreeted}, Stage::kServed),
                                          Accept<Describe>({Stage::kGreeted}, Stage::kServed),
                                          Accept<Reload>({Stage::kGreeted}, Stage::kServed),
                                          Accept<Save>({Stage::kGreeted}, Stage::kServed),
                                          Accept<Recall>({Stage::kGreeted}, Stage::kServed)};

// Refuses another version's Hello, and an answer that a person cannot give.
inline bool Vet(Request& request) {
  if (const auto* const hello = std::get_if<Hello>(&request)) return hello->version == kVersion;
  const auto* const resolve = std::get_if<Resolve>(&request);
  return resolve == nullptr || resolve->answer <= Answer::kNo;
}

using MonitorEnd = Channel<Request, Reply, Vet>;
using ClientEnd = Channel<Reply, Request>;

}  // namespace cordon::enforcer::control
