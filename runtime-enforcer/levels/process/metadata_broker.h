// Landlock does not cover a file's mode, owner or times, and at level `process` no read-only mount
// does either. So the monitor makes those calls itself: it opens the file, checks where that exact
// file is, and changes it through the descriptor. Nothing that the workload changes meanwhile can
// redirect it, and the workload's own call never runs.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/policy/evaluate.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

std::vector<std::string_view> BrokeredCalls();

// Returns the call's errno, or 0. Empty for a call that does not change metadata.
std::optional<int> BrokerMetadata(const std::vector<MountStep>& steps, pid_t thread,
                                  const SyscallProbe& probe);

}  // namespace cordon::enforcer
