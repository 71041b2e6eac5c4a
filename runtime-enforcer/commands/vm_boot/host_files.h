// The host's side of a guest whose files are copies: `hide` applies on the way in, and the mounts
// and `protect` on the way out, whatever the guest's kernel has done.
#pragma once

#include <string>
#include <vector>

#include "compiler/targets/guest_plan.h"
#include "runtime-enforcer/protocols/boot_job.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::enforcer::vm_boot {

// The sandbox's mounts and covers, without the system's files. Fills in all of `job` but the
// command and the disk's size.
llvm::Expected<std::vector<MountStep>> ResolveFiles(const GuestPlan& plan, const OwnFiles& own,
                                                    GuestJob& job);

// Copies each source to its own path in the folder `tree`. What is hidden is left empty.
llvm::Error CopyIn(const std::vector<MountStep>& steps, const std::string& tree);

// Reads the changes on the result disk, and applies those that the policy and `cordon changes
// apply` would admit. Returns a line for each of the others. `set` needs its folder, start and
// guards.
llvm::Expected<std::vector<std::string>> CopyOut(int disk, const std::vector<MountStep>& steps,
                                                 overlay::ChangeSet& set);

}  // namespace cordon::enforcer::vm_boot
