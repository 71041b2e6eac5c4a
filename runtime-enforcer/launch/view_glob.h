// Expands a `hide` or `protect` pattern over the files that the workload will see, before the
// sandbox exists. Symbolic links are followed as they would be inside it; `**` follows none.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/launch/host.h"
#include "runtime-enforcer/launch/mount_step.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxCoverMatches = 10000;

struct Matches {
  // Inside the sandbox. A link that leads nowhere has its `links` and an empty `real`.
  std::vector<WalkedPath> found;
  // Where a pattern without wildcards would be, if it is absent.
  std::optional<std::string> absent;
};

llvm::Expected<Matches> ExpandInView(const Path& pattern, const Host& host,
                                     const std::vector<MountStep>& steps);

// The host's file behind a path inside the sandbox. Empty for what the sandbox makes itself.
std::optional<std::string> HostPathOf(const std::vector<MountStep>& steps,
                                      const std::string& inside);

}  // namespace cordon::enforcer
