// Adds the user's own git settings to the /etc/gitconfig of std.git, so that a commit made inside
// is the one that would be made outside.
#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Adds nothing if the policy has a file of its own there, or none.
void AddGitServices(const Job& job, Services& services);

}  // namespace cordon::enforcer
