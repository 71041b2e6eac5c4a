// Merges the files that both the run and the host have edited, with `git merge-file`.
//
// The common ancestor is the file as it was when the run ended, if the host edited it later. If the
// host edited it during the run, it is the file in the commit from which the run started.
#pragma once

#include <vector>

#include "runtime-enforcer/commands/changes/reviewed.h"

namespace cordon::overlay {

// Clears the conflict of each item whose two edits are to different lines.
llvm::Error MergeEdits(const ChangeSet& set, std::vector<Reviewed>& items);

}  // namespace cordon::overlay
