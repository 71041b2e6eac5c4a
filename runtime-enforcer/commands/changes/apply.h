// Puts reviewed changes on the host, all or none. New files are first copied into a staging folder
// in the overlay's own tree and checked against their digests. Then each path changes by one
// rename, which moves what was there into the staging folder, from where a failure brings it back.
//
// A process of its own does that, so that killing the caller cannot stop it halfway.
#pragma once

#include <functional>
#include <vector>

#include "runtime-enforcer/commands/changes/reviewed.h"

namespace cordon::overlay {

// What undoes each step so far, in their order. Each returns whether it could.
using UndoLog = std::vector<std::function<bool()>>;

// Applies the chosen items. `last_step` is called, in that other process, once they are in place.
// If it fails, everything is undone.
llvm::Error Apply(const ChangeSet& set, const std::vector<Reviewed>& items,
                  const std::function<llvm::Error(UndoLog&)>& last_step = nullptr);

// Removes the staging folders that a power cut left. The set must be locked.
llvm::Error RemoveStaging(const ChangeSet& set);

}  // namespace cordon::overlay
