// Asks systemd for a cgroup. It speaks through busctl, so that `cordon` links no D-Bus library.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer {

bool HostRunsSystemd();

// Whether systemd has promised to leave alone what is beneath this v2 group.
bool IsDelegated(const std::string& group);

// Moves this process from the v2 group `own` into a new, delegated scope, and returns its folder.
// An ordinary user's scope is under their own manager, and root's is in its current slice. systemd
// removes the scope with its last process.
llvm::Expected<std::string> EnterScope(const std::string& own);

}  // namespace cordon::enforcer
