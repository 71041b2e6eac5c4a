// `hide` and `protect`, and what no policy can expose, whatever it mounts.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/cover_finder.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer {

struct OwnFiles {
  std::string store;                      // Hidden. A real path.
  std::vector<std::string> policy_files;  // Read-only.
  std::vector<std::string> hidden;        // Real paths, such as the operator's config.
  int landlock_abi = 0;       // Where Landlock cannot hold the host's sockets, covers do.
  uint64_t capabilities = 0;  // The workload's.

  // Programs expect a hidden file to stay a regular one, but some capabilities would open that.
  bool IgnoresModes() const;
};

// Appends the covers for the policy's rules, for Cordon's own files, for the host kernel's
// interfaces inside writable mounts, and for the parts of /proc that tell of the host.
llvm::Expected<std::unique_ptr<CoverFinder>> AddCovers(const std::vector<Cover>& rules,
                                                       const OwnFiles& own, const Host& host,
                                                       const MountTable& table,
                                                       std::vector<MountStep>& steps,
                                                       CoverHooks hooks = {});

// Only the covers for the `hide` rules and for /proc, with no check that a rule matches anything.
// For a view that shows nothing of the user's: a VMM's, or a guest's image.
llvm::Expected<std::vector<MountStep>> PlainCovers(std::vector<Cover> rules, const Host& host,
                                                   const std::vector<MountStep>& steps);

}  // namespace cordon::enforcer
