// Each trial uses a mechanism and looks for its effect. None changes the host or the store.
#pragma once

#include "runtime-enforcer/commands/doctor/finding.h"

namespace cordon::enforcer {

// User namespaces, seccomp, Landlock and ptrace, each by itself.
void TryKernel(Findings& findings);

// Tries the store's location, and whole runs of this program with a scratch store beside it.
void TryRuns(Findings& findings);

// The limits that need a cgroup.
void TryLimits(Findings& findings);

}  // namespace cordon::enforcer
