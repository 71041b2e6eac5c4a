// Finds syscall rules that contradict or defeat each other, exactly, on every architecture.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

struct SyscallFinding {
  enum class Kind {
    // Two denies with different errnos match one call, and neither takes precedence.
    kErrnoConflict,
    kTooComplex,      // Whether denies with different errnos overlap could not be decided.
    kAllowNeverWins,  // No call gets its verdict from this statement.
  };
  Kind kind = Kind::kErrnoConflict;
  Origin origin;                // The statement at fault.
  std::optional<Origin> other;  // The statement that it clashes with, if there is one.
  std::string message;          // Complete, without the position of `origin` or a severity.

  bool IsError() const { return kind != Kind::kAllowNeverWins; }
};

// The names in the policy's conditions must have been checked. The rules of one statement are those
// with equal origins. A parent's allow that only its children defeat is not a finding.
std::vector<SyscallFinding> FindSyscallConflicts(const Policy& policy);

}  // namespace cordon
