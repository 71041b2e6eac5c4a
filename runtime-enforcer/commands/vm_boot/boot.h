// Runs a command in the virtual machine that the target `firecracker` or `qemu` describes. This
// makes the machine's files and takes back what it wrote; the target's script `start` runs it.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "support/error.h"

namespace cordon::enforcer::vm_boot {

struct BootRequest {
  const Policy& policy;  // The bundle's.
  std::string target;    // The real path of the target's folder in it.
  std::string store;
  std::vector<std::string> command;
  AcceptMissing accept;
};

// The command's exit status. The caller must have no other thread or child.
llvm::Expected<int> Boot(BootRequest request);

}  // namespace cordon::enforcer::vm_boot
