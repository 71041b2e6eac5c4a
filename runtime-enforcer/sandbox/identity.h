// The files and variables by which programs learn a policy's `user` and `hostname`.
#pragma once

#include <vector>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/sandbox/host.h"

namespace cordon::enforcer {

// Moves the workload's home, and replaces the standard library's /etc/passwd, /etc/group and
// /etc/hosts. A mount of one of those, or a `set` of a variable, by the policy itself stays.
void ApplyIdentity(const Policy& policy, Host& host, std::vector<Mount>& mounts,
                   std::vector<EnvRule>& env);

// Where `~` is inside the sandbox, if the policy has a `user`.
std::string HomeOf(const User& user);

}  // namespace cordon::enforcer
