// The part of the OCI runtime specification that Cordon writes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

struct OciMount {
  std::string destination;
  std::string type;
  std::string source;
  std::vector<std::string> options;
};

struct OciConfig {
  std::vector<std::string> args;
  std::vector<std::string> env;  // NAME=VALUE
  std::string cwd = "/";
  std::string hostname;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t capabilities = 0;
  std::string root = "rootfs";
  std::vector<OciMount> mounts;
  std::vector<std::string> masked_paths;
  std::vector<std::string> namespaces = {"pid", "network", "ipc", "uts", "mount"};
  bool user_namespace = false;  // It maps id 0 to id 0 of the host.
  bool terminal = false;
  bool read_only_root = true;
  // `memory`, `swap`, `cpu` and `pids` go to the cgroup; `files` and `file-size` are rlimits.
  Limits limits;
  std::string seccomp;  // A profile as JSON, or empty for none.
  std::string hook;     // Shell text for the host that must succeed before the command starts.
};

// config.json. Each mount is on a line of its own, and so are `args` and each id mapping.
std::string OciConfigJson(const OciConfig& config);

// One mount's line in config.json, without its indent and comma.
std::string OciMountJson(const OciMount& mount);

// Runtimes take memory and swap as one sum. `limits` must have `memory`.
uint64_t MemoryAndSwap(const Limits& limits);

}  // namespace cordon
