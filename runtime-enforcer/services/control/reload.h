// Gives a live run the host rules of another policy. All that can fail is checked before the run is
// contacted.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/control/control_client.h"

namespace cordon::enforcer {

// An empty field keeps the value that the run started with.
struct ReloadRequest {
  std::string policy;
  std::string name;
  std::vector<std::string> set;  // Overrides the run's own values, param by param.
};

struct ReloadResult {
  bool applied = false;
  std::string report;  // The reason for a refusal, or warnings. Whole lines.
};

llvm::Expected<ReloadResult> Reload(const LiveRuns& runs, const std::string& run,
                                    const ReloadRequest& request);

}  // namespace cordon::enforcer
