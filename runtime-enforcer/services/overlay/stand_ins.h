// A layer between the host's folder and the workload's copies. Its files stand in for the host's
// during one run, and are never changes. It has two kinds:
//
// - Overlayfs cannot change, remove or rename a file whose user or group has no id in the sandbox,
//   and only the caller's own user and group have one. So such a file, if the caller could change
//   it outside, gets a stand-in that belongs to the caller.
// - A repository's HEAD, current branch and index stay as they were. Otherwise a commit on the host
//   would move the branch under the workload's copy of the index, and the workload's next commit
//   would revert it. The other references are listed as they were, so that none vanishes when the
//   host packs them.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// Makes the stand-ins for the folder `source`, and adds its repositories to the set's pins. Returns
// the files that were too large for a stand-in.
llvm::Expected<std::vector<std::string>> MakeStandIns(ChangeSet& set, const std::string& source);

// Whether the host may have changed what a stand-in stands for since the set's run was prepared.
bool StandInsAreStale(const ChangeSet& set);

}  // namespace cordon::overlay
