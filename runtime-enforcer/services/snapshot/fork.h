// Fits a snapshot to the mounts of a new sandbox, whose policy need not be the saved one's.
#pragma once

#include <vector>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/services/snapshot/catalog.h"

namespace cordon::snapshot {

// Refuses mounts that would leave out a saved file or exceed a size, and any `hide` or `protect`
// among `guards` that is new and matches a saved file.
llvm::Error CheckFit(const Catalog& catalog, const Snapshot& snapshot,
                     const std::vector<enforcer::MountStep>& steps,
                     const std::vector<overlay::Guard>& guards);

// Refuses a folder that holds more than the `size` of its mount.
llvm::Error CheckSize(const SavedFolder& folder, const enforcer::MountStep& step);

}  // namespace cordon::snapshot
