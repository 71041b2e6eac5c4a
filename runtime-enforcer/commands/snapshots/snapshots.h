// What `cordon snapshot` does, in the store that the environment names. Each function blocks.
//
// These are snapshots of a detached sandbox's files. A microVM's boot snapshot is another thing.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/protocols/snapshot_summary.h"
#include "support/error.h"

namespace cordon::snapshot {

// Saves the files of the detached sandbox with the id `run`, which is paused meanwhile. `name` may
// be empty. If this process dies, the run abandons the snapshot and goes on.
llvm::Expected<Summary> Save(const std::string& run, const std::string& name);

// The oldest first.
llvm::Expected<std::vector<Summary>> List();

// Removes the snapshots that were saved before a time in FormatTime's format, and returns them.
// Then it frees the space that nothing needs.
llvm::Expected<std::vector<Summary>> Prune(const std::string& before);

// In the functions below, `word` is a name, an id, the start of an id, or `last`.

llvm::Expected<Summary> Find(const std::string& word);

// Nothing can start from the snapshot afterwards. Sandboxes and snapshots that began from it are
// unharmed, and its space is freed once they and their overlays' changes have gone.
llvm::Error Remove(const std::string& word);

// Reads all the snapshot's files, and fails unless they have its digest.
llvm::Expected<Summary> Verify(const std::string& word);

}  // namespace cordon::snapshot
