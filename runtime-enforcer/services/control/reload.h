// Gives a live run the host rules of another policy. All that can fail is checked before the run
// hears of it.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/control/control_client.h"

namespace cordon::enforcer {

// Each part that is empty is as the run was started.
struct ReloadRequest {
  std::string policy;
  std::string name;
  std::vector<std::string> set;  // Beats the run's own, param by param.
};

struct ReloadResult {
  bool applied = false;
  std::string report;  // Why not, or warnings. Whole lines.
};

llvm::Expected<ReloadResult> Reload(const LiveRuns& runs, const std::string& run,
                                    const ReloadRequest& request);

}  // namespace cordon::enforcer
