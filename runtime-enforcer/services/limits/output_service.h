// `output`: the workload writes to pipes, and the monitor counts what it copies out of them.
#pragma once

#include <memory>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

std::unique_ptr<Service> MakeOutputService(const Setting<uint64_t>& limit);

}  // namespace cordon::enforcer
