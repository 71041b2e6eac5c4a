// Finds rules outside `syscalls` that do nothing, and grants that are known ways out of a sandbox.
// docs/reference/lints.md explains each.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

struct PolicyLint {
  enum class Kind {
    kIdleHost,
    kIdleRequest,
    kIdleSecret,
    kIdleMount,
    kIdleCover,
    kEngineSocket,
    kRawDevice,
    kWritableHome,
    kSysAdmin,
    kOpenEgress,
    kMetadataService,
    kIdlePython,
    kIdleUntil,
    kSideDoor,
  };
  Kind kind;
  Origin origin;
  std::string subject;  // Printable.
  Origin other;         // The other rule that causes the finding, if there is one.
  std::string advice;   // Appended to the message.
};

// As with syscalls, a parent's grant that only a child defeats is not a finding.
std::vector<PolicyLint> FindPolicyLints(const Policy& policy);

// The parts of FindPolicyLints.
void FindFileLints(const Policy& policy, std::vector<PolicyLint>& into);
void FindBlockLints(const Policy& policy, std::vector<PolicyLint>& into);
void FindNetworkLints(const Policy& policy, std::vector<PolicyLint>& into);

}  // namespace cordon
