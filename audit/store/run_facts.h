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
  // The word of its rule, such as "read", "tmpfs", "keep", "hide" or "root".
  std::string kind;
  std::string source;  // The resolved host path. Empty if there is none, as for a tmpfs.
  std::string target;
  std::string rule;
  bool noexec = false;
};

// The compiled bundle that the policy came from.
struct BundleFacts {
  std::string digest;   // SHA-256 of its manifest, in hex.
  std::string signer;   // The fingerprint, in hex, of the key that verified it. Empty if none did.
  std::string commit;   // Empty if the bundle names none.
  std::string expires;  // Empty if it never does.
};

// The saved files that a run began from.
struct SnapshotFacts {
  std::string id;
  std::string name;    // Empty if it has none.
  std::string digest;  // SHA-256, in hex.
  std::string run;     // The run that it was saved from.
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
  // What would have been journalled had it happened: any of "syscall", "syscall-trap", "exec",
  // "file-writes", "file-denied", "file-all", "network" and "resource".
  std::vector<std::string> observed;
  std::map<std::string, std::string> mechanisms;  // For example {"landlock_abi", "6"}.
  std::map<std::string, std::string> labels;
  std::optional<BundleFacts> bundle;
  std::string root_image_digest;   // SHA-256, in hex. Empty if the root is no image.
  std::string host_config_digest;  // SHA-256, in hex. Empty if the host has no such file.
  std::optional<SnapshotFacts> snapshot;
};

// A policy that takes over during a run.
struct PolicyReload {
  std::string policy_name;
  std::string policy_json;  // Kept in the store under its digest.
  std::optional<BundleFacts> bundle;
};

// One command of a detached sandbox.
struct CallStart {
  std::vector<std::string> command;
  std::map<std::string, std::string> labels;
  std::optional<int64_t> time_limit_ms;
  bool command_is_cut = false;
  std::string folder;
  std::vector<std::string> variables;  // Only their names.
  bool has_terminal = false;
  bool in_background = false;
  bool is_builtin = false;
};

enum class OutcomeKind {
  kExited,
  kSignaled,
  kPolicyKill,  // A `kill` rule or an enforcer's guard ended the command.
  kTimeLimit,
  kNotStarted,  // The command was not found or could not be executed.
  kError,       // Cordon could not go on.
  kOutOfMemory,
  kOutputLimit,
  kFileSizeLimit,
  kStopped,  // Stopped by an operator.
  kAlert,    // Ended by an alert.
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
  uint64_t max_rss_bytes = 0;  // The peak of the largest process.
  // Totals for the whole run, if a cgroup counted them.
  std::optional<uint64_t> peak_memory_bytes;
  std::optional<uint64_t> peak_pids;
  std::optional<uint64_t> read_bytes;
  std::optional<uint64_t> written_bytes;
};

struct ExecutableFacts {
  std::string path;    // As the workload sees it.
  std::string digest;  // SHA-256, in hex. Empty if the file could be executed but not read.
};

// One difference between an overlay and the tree beneath it.
struct ChangeFacts {
  std::string mount;   // The overlay's target.
  std::string path;    // Relative to it.
  std::string change;  // Such as "added", "modified" or "deleted".
  std::string digest;  // SHA-256 of the new content, in hex. Empty if there is none.
};

// Known once it has ended.
struct RunEnd {
  Outcome outcome;
  ResourceUse resources;
  std::optional<ExecutableFacts> executable;
  std::optional<GitFacts> git;
  // Absent if the run had no overlay. The record holds the list's digest and its first entries.
  std::optional<std::vector<ChangeFacts>> changes;
};

}  // namespace cordon::audit
