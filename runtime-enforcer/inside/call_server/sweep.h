// Kills everything that one call started. It uses no cgroup or subreaper, since not every level has
// them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <utility>

namespace cordon::enforcer {

using ProcessName = std::pair<pid_t, uint64_t>;  // A pid and its start time, since pids are reused.

// The sandbox's processes, except init and the server.
std::set<ProcessName> ListProcesses();

// Kills each process that is neither in `older` nor descended from one there. If `older` is empty,
// or new processes keep appearing, it kills everything except init and the server with one syscall,
// which no fork can race.
void Sweep(const std::set<ProcessName>& older);

}  // namespace cordon::enforcer
