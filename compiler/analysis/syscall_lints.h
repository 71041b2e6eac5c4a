// Finds syscall rules that are valid but do not do what they seem to.
#pragma once

#include <vector>

#include "compiler/policy/syscall_rules.h"

namespace cordon {

struct SyscallLint {
  enum class Kind {
    kNeverMatches,  // No arguments satisfy the condition of a rule other than an allow.
    kUnfiltered,    // The kernel does not show this call to filters.
    kIoUring,       // A ring can be set up, and does what the filter denies.
  };
  Kind kind;
  Origin origin;
};

// The names in the conditions must have been checked.
std::vector<SyscallLint> FindSyscallLints(const SyscallRules& syscalls);

}  // namespace cordon
