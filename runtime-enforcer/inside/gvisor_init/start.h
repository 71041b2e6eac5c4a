// Starts the command's process inside gVisor.
#pragma once

#include <sys/types.h>

#include <vector>

#include "runtime-enforcer/protocols/gvisor_protocol.h"

namespace cordon::enforcer::gvisor {

// Removes from gVisor's /dev everything that level `namespace` lacks. Sets errno on failure.
bool TidyDevices(const InitPlan& plan);

// Forks, traces the child, and takes another user id, so that the workload cannot signal init.
// `failure` must be shared memory: under its filter, the child may have no syscall with which to
// report. Returns -1 with `failure` set if the child was not started.
pid_t StartCommand(const InitPlan& plan, const std::vector<UniqueFd>& streams, Failure& failure);

}  // namespace cordon::enforcer::gvisor
