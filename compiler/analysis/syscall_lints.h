// Finds syscall rules that are valid but do not do what they seem to.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

struct SyscallLint {
  enum class Kind {
    kNeverMatches,  // No arguments satisfy the condition of a rule other than an allow.
    kUnfiltered,    // The kernel does not show this call to filters.
    kIoUring,       // A ring can be set up, and does what the filter denies.
    kPtrace,        // One process can take over another.
    kClone3Errno,   // C libraries will not fall back to clone.
    kTwin,          // The call is denied, but another that does the same is allowed.
    kShadowed,      // A stricter rule matches every call that this non-allow rule matches.
  };
  Kind kind;
  Origin origin;
  std::string syscall;
  std::string twin;
  Origin other;
};

// The names in the conditions must have been checked.
std::vector<SyscallLint> FindSyscallLints(const Policy& policy);

}  // namespace cordon
