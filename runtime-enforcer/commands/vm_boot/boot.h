// Runs a command in the virtual machine that the target `firecracker` or `qemu` describes. This
// makes the machine's files and copies back what it wrote; the target's script `start` runs it.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "support/error.h"

namespace cordon::enforcer::vm_boot {

struct BootRequest {
  const Policy& policy;  // The bundle's policy.
  std::string target;    // The real path of the target's folder in the bundle.
  std::string store;
  std::vector<std::string> command;
  AcceptMissing accept;
};

// Returns the command's exit status. The caller must have no other thread or child.
llvm::Expected<int> Boot(BootRequest request);

}  // namespace cordon::enforcer::vm_boot
