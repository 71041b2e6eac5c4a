#pragma once

#include "compiler/policy/feature.h"
#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// An error for each rule that level `namespace` cannot enforce and that the user has not waived.
llvm::Error RefuseUnenforced(const Job& job, AcceptMissing& accept);

// An alert on events that this run does not observe could never fire.
llvm::Error RefuseBlindAlerts(const std::vector<AlertRule>& alerts,
                              const std::vector<std::string>& observed, AcceptMissing& accept);

}  // namespace cordon::enforcer
