// Expands `hide` and `protect` patterns over the files that the workload will see, before the
// sandbox exists. Symbolic links are followed as they would be inside it; `**` follows none. All
// patterns advance together, so each folder is listed once however many of them reach it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxCoverMatches = 10000;

struct Matches {
  // Inside the sandbox. A link that leads nowhere has its `links` and an empty `real`.
  std::vector<WalkedPath> found;
  // Where a match would be, if all that is missing of it is spelled out in the pattern.
  std::vector<std::string> absent;
};

// One result for each rule.
llvm::Expected<std::vector<Matches>> ExpandInView(const std::vector<Cover>& rules, const Host& host,
                                                  const std::vector<MountStep>& steps);

// The host's file behind a path inside the sandbox. Empty for what the sandbox makes itself.
std::optional<std::string> HostPathOf(const std::vector<MountStep>& steps,
                                      const std::string& inside);

}  // namespace cordon::enforcer
