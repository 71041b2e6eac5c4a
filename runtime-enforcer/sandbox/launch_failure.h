// How a process that may not allocate says what went wrong: a step, an errno and a mount's index.
#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime-enforcer/sandbox/launch_spec.h"

namespace cordon::enforcer {

enum class LaunchStep : int32_t {
  kCreateNamespaces,
  kMapIds,
  kIsolateMounts,
  kMount,
  kPivotRoot,
  kLockMounts,
  kNetwork,
  kTerminal,
  kStreams,
  kStartWorkload,
  kLimitFiles,
  kCapabilities,
  kLandlock,
  kWorkdir,
  kFilter,
  kFindCommand,
  kExecute,
  kSupervise,
  kHook,  // `mount` indexes LaunchSpec::hooks.
};

struct LaunchFailure {
  LaunchStep step = LaunchStep::kCreateNamespaces;
  int32_t error = errno;
  int32_t mount = -1;
};

// Empty on success.
using LaunchStatus = std::optional<LaunchFailure>;

// Runs the hooks of one moment, in their order.
LaunchStatus RunHooks(const LaunchSpec& spec, ChildHook::When when);

// The cause and, where we know it, the fix.
std::string Explain(const LaunchFailure& failure, const LaunchSpec& spec);

}  // namespace cordon::enforcer
