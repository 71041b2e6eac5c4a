#pragma once

#include <optional>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::enforcer {

// The label that names the run which a run continued.
inline constexpr const char* kContinuesLabel = "cordon.continues";

// The policy's `hide` and `protect` rules, for this caller's folder and home.
llvm::Expected<std::vector<overlay::Guard>> GuardsOf(const Policy& policy);

bool HasOverlay(const Policy& policy);

// Refuses to continue a run under a policy that has no overlay.
llvm::Error CheckContinuable(const Policy& policy, const std::string& continues);

// The overlays of a snapshot.
struct SavedOverlays {
  std::string start;  // A folder that ShareStart has filled.
  std::vector<snapshot::LayerIds> layers;
};

// Adds nothing that the job does not need. `continues` is empty, or names the run whose changes the
// overlays start with. This run takes them over once its command is about to start.
llvm::Error AddOverlayServices(const Job& job, const std::string& continues,
                               std::optional<SavedOverlays> saved, Services& services);

}  // namespace cordon::enforcer
