// Enforces the `python` section at the levels that use the host's kernel, by running the command's
// source through the guard module in the interpreter that the command names.
#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Where the policy has a `python` section, or the level is `language`, replaces `job.command`.
// Refuses a command that is not a Python interpreter with a script.
llvm::Error AddPythonServices(Job& job, AcceptMissing& accept, Services& services);

}  // namespace cordon::enforcer
