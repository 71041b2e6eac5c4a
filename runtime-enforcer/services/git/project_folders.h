// Where the host's paths are in the sandbox, as far as the policy's own mounts show them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/sandbox/host.h"

namespace cordon::enforcer {

class ProjectFolders {
 public:
  ProjectFolders(const std::vector<Mount>& mounts, const Host& host);

  // Where the workload sees a real path of the host.
  std::optional<std::string> Inside(const std::string& real) const;

  // Whether a workload could have chosen what this path of the host leads to, or what that holds.
  bool IsWritable(const WalkedPath& path) const;

  // Patterns that match a path in the sandbox if `pattern` matches its place on the host. They are
  // those of git's `gitdir:`, and start with "/" or "**/".
  std::vector<std::string> Translate(const std::string& pattern, bool ignores_case) const;

 private:
  struct Folder {
    std::string written;  // It may pass through links.
    std::string real;
    std::string target;
    bool writable = false;
  };

  std::vector<Folder> folders_;
};

}  // namespace cordon::enforcer
