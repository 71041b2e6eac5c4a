// Refuses a writable mount that turns out to show the caller's home folder, as `write "."` does
// when Cordon is started there. The workload could read the keys in it, and change its start-up
// files.
#pragma once

#include "compiler/policy/policy.h"
#include "support/error.h"

namespace cordon::enforcer {

// A mount that spells out "~" or "/" is meant, and so is one whose policy waives `writable-home`.
llvm::Error RefuseHomeMounts(const Policy& policy);

}  // namespace cordon::enforcer
