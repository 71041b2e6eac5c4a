// What the host's /proc says of a workload's thread. It labels events and decides nothing.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace cordon::enforcer {

// The executable's path inside the sandbox. Empty if the process hides it.
std::string ProgramOf(pid_t thread);

// The id of the thread's process, as the sandbox's own pid namespace numbers it.
std::optional<pid_t> SandboxPidOf(pid_t thread);

}  // namespace cordon::enforcer
