// Where an isolation level gives a policy's rules another meaning than they have at `namespace`.
#pragma once

#include <array>

#include "compiler/policy/level_traits.h"
#include "compiler/policy/policy.h"

namespace cordon {

// At level `language`, a policy that says nothing of syscalls is about the code alone.
inline bool IsUnfiltered(const SyscallRules& rules, Isolation level) {
  return TraitsOf(level).only_python && rules.rules.empty() && rules.fallback.origin.file.empty();
}

// Stands for the files in a `vm` section's image, where a host's path is expected.
inline constexpr std::string_view kInImage = "/(image)";

// At level `microvm`, the image takes the place of the system's files, as a `root` does.
inline Setting<Root> RootOf(const Setting<PinnedFile>& image) {
  return {{.path = {.rest = std::string(kInImage.substr(1))}}, image.origin};
}

// The policy that the reference evaluators need in order to answer for `level`.
inline Policy HeldAt(Isolation level, Policy policy) {
  if (IsUnfiltered(policy.syscalls, level)) policy.syscalls.fallback.value = {Action::kAllow};
  if (TraitsOf(level).is_machine && policy.vm.image) policy.root = RootOf(*policy.vm.image);
  if (TraitsOf(level).has_own_kernel) {
    std::erase_if(policy.mounts,
                  [](const Mount& mount) { return mount.kind == MountKind::kDevice; });
  }
  return policy;
}

// All that level `process` shows of /proc.
inline constexpr std::array kProcessLevelFacts = {"/proc/cpuinfo", "/proc/meminfo",
                                                  "/proc/stat",    "/proc/loadavg",
                                                  "/proc/uptime",  "/proc/filesystems"};

}  // namespace cordon
