// Starts a sandbox that outlives its starter and takes calls.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "runtime-enforcer/run/run.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

inline constexpr std::chrono::minutes kDefaultIdleLimit{10};

// Refuses a level or a section that cannot support calls. Detach checks this too.
llvm::Error CheckDetachable(RunRequest& request);

// Returns the run's id once it takes calls. Its monitor is in a session of its own, is not the
// caller's child, and keeps none of the caller's descriptors. `request.command` is not used.
llvm::Expected<std::string> Detach(RunRequest& request, std::chrono::milliseconds idle_limit);

// `notes` are Cordon's warnings, as lines for standard error.
using OnDetachedReady =
    std::function<llvm::Error(const std::string& run, const std::string& notes)>;

// Makes this process the monitor of a detached sandbox, and gives up its standard streams for that.
// It calls `on_ready` once the sandbox takes calls, and returns once the record is signed. The
// caller must have no other thread or child. `last_notes` gets the warnings that nobody was shown.
RunReport MonitorDetached(RunRequest request, std::optional<std::chrono::milliseconds> idle_limit,
                          const OnDetachedReady& on_ready, std::string* last_notes = nullptr);

}  // namespace cordon::enforcer
