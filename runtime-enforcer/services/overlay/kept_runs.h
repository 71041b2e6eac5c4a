// The store's folder `changes`, which has a folder for each run whose changes are kept.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"
#include "support/folders.h"
#include "support/unique_fd.h"

namespace cordon::overlay {

std::string ChangesFolder(const std::string& store);

// The ids of the runs whose changes the store keeps.
llvm::Expected<std::vector<std::string>> KeptRuns(const std::string& store);

// The id of the run that `name` means: an id, the start of one, or `last`. That run may have no
// changes. It is an error if a later run has continued them.
llvm::Expected<std::string> FindKeptRun(const std::string& store, const std::string& name);

// The run that holds the changes of run `id` now: that run, or one that continued it. Empty if they
// were applied or discarded.
llvm::Expected<std::string> HolderOf(const std::string& store, const std::string& id);

// A temporary folder in `changes`, where no workload can reach. If its owner is killed, the next
// Sweep removes it.
struct WorkFolder {
  static llvm::Expected<WorkFolder> Make(const std::string& changes);

  UniqueFd lock;
  TemporaryFolder folder;
};

// Removes a locked folder of `changes`, so that no half of it is ever read.
llvm::Error RemoveKept(const std::string& folder);

// Removes what a run, a review or a discard that was killed left in `changes`.
void Sweep(const std::string& changes);

}  // namespace cordon::overlay
