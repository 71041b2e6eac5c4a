// The overlays of a run that began from a snapshot.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// Whether the workload, or a snapshot beneath its copies, has written or removed the host's `path`.
bool HasCopy(const ChangeSet& set, size_t overlay, const std::string& path);

// How the run's own copies differ from what it began with. This reads no file of the snapshot.
llvm::Expected<std::vector<Change>> ScanOwnChanges(const ChangeSet& set);

// Puts the snapshot's files among the copies, after which the set is like any other. If the run is
// going on, its copies are left alone, and the set gets temporary ones.
llvm::Error AbsorbSavedLayers(ChangeSet& set);

}  // namespace cordon::overlay
