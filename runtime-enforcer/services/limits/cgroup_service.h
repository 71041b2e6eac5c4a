// `memory`, `swap`, `cpu`, `pids` and `io`, and the samples of a run's use.
#pragma once

#include <memory>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Under a policy with none of those limits it only samples, and makes no call at start-up.
std::unique_ptr<Service> MakeCgroupService();

}  // namespace cordon::enforcer
