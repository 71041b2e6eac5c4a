// Where a policy's rules mean something different at another isolation level than at `namespace`.
#pragma once

#include <array>

#include "compiler/policy/level_traits.h"
#include "compiler/policy/policy.h"

namespace cordon {

// At level `language`, a policy without syscall rules restricts only the Python code.
inline bool IsUnfiltered(const SyscallRules& rules, Isolation level) {
  return TraitsOf(level).only_python && rules.rules.empty() && rules.fallback.origin.file.empty();
}

// Stands for the files in a `vm` section's image, where a host's path is expected.
inline constexpr std::string_view kInImage = "/(image)";

// At level `microvm`, the image takes the place of the system's files, as a `root` does.
inline Setting<Root> RootOf(const Setting<PinnedFile>& image) {
  return {{.path = {.rest = std::string(kInImage.substr(1))}}, image.origin};
}

// Returns the policy as `level` enforces it, for the reference evaluators.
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
