// Starts a run from a snapshot of another's files, and saves a detached run's files when asked.
#pragma once

#include <optional>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/control_protocol.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"

namespace cordon::enforcer {

// The label that names the run which was rolled back.
inline constexpr const char* kReplacesLabel = "cordon.replaces";

struct SnapshotRequest {
  std::string from;
  std::string replaces;
  std::optional<control::Recipe> recipe;  // Present if the run can be saved.
};

// Adds nothing that the request does not need. Returns what the overlays start with.
llvm::Expected<std::optional<SavedOverlays>> AddSnapshotServices(const Job& job,
                                                                 SnapshotRequest request,
                                                                 Services& services);

}  // namespace cordon::enforcer
