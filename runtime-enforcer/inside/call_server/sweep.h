// Ends all that one call started, without a cgroup or a subreaper, which not every level has.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <utility>

namespace cordon::enforcer {

using ProcessName = std::pair<pid_t, uint64_t>;  // With its start time, since ids are used again.

// The sandbox's processes, but for init and the server.
std::set<ProcessName> ListProcesses();

// Kills each process that is neither in `older` nor descended from one there. If there are none to
// spare, or new ones keep appearing, it kills all but init and the server in one step of the
// kernel's, which no fork can race.
void Sweep(const std::set<ProcessName>& older);

}  // namespace cordon::enforcer
