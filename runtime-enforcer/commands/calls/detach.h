// Starts a sandbox that outlives its starter and takes calls.
#pragma once

#include <chrono>
#include <string>

#include "runtime-enforcer/run/run.h"

namespace cordon::enforcer {

inline constexpr std::chrono::minutes kDefaultIdleLimit{10};

// Refuses a level or a section that cannot support calls. Detach checks this too.
llvm::Error CheckDetachable(RunRequest& request);

// Returns the run's id once it takes calls. Its monitor is in a session of its own, is not the
// caller's child, and keeps none of the caller's descriptors. `request.command` is not used.
llvm::Expected<std::string> Detach(RunRequest& request, std::chrono::milliseconds idle_limit);

}  // namespace cordon::enforcer
