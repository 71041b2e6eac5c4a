// What the enforcer tells the audit engine about a run. The recorder adds the times, the user, the
// host, the kernel, the counts and the journal's root. Strings may hold any bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cordon::audit {

struct GitFacts {
  std::string commit;
  bool modified = false;  // Whether a file of the policy differs from that commit, or is not in it.
};

struct MountFacts {
  std::string kind;    // "read", "write", "tmpfs", …
  std::string source;  // The resolved host path. Empty for a tmpfs.
  std::string target;
  std::string rule;
  bool noexec = false;
};

// Known before the workload starts.
struct RunStart {
  std::string policy_name;
  std::string policy_json;  // Kept in the store under its digest.
  std::string plan_digest;  // SHA-256, in hex.
  std::vector<MountFacts> mounts;
  std::vector<std::string> command;
  std::string workdir;
  std::string isolation;
  std::vector<std::string> accepted_missing;
  std::vector<std::string> observed;  // What would have been journalled had it happened.
  std::map<std::string, std::string> mechanisms;  // For example {"landlock_abi", "6"}.
  std::map<std::string, std::string> labels;
};

enum class OutcomeKind {
  kExited,
  kSignaled,
  kPolicyKill,  // A `kill` rule or an enforcer's guard ended the command.
  kTimeLimit,
  kNotStarted,  // The command was not found or could not be executed.
  kError,       // Cordon could not go on.
};

struct Outcome {
  OutcomeKind kind = OutcomeKind::kError;
  int status = 0;  // What `cordon run` exits with.
  std::optional<int> signal;
  std::string message;
};

struct ResourceUse {
  uint64_t user_cpu_us = 0;
  uint64_t system_cpu_us = 0;
  uint64_t max_rss_bytes = 0;  // Of the largest process.
};

struct ExecutableFacts {
  std::string path;    // As the workload sees it.
  std::string digest;  // SHA-256, in hex. Empty if the file could be executed but not read.
};

// Known once it has ended.
struct RunEnd {
  Outcome outcome;
  ResourceUse resources;
  std::optional<ExecutableFacts> executable;
  std::optional<GitFacts> git;
};

}  // namespace cordon::audit
