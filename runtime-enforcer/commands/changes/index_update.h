// Brings what a run staged and committed into the host's index, entry by entry. The run's own index
// file never reaches the host: its cached times and flags could make git overlook an edit.
#pragma once

#include <set>
#include <string>

#include "runtime-enforcer/commands/changes/apply.h"
#include "runtime-enforcer/commands/changes/quarantine.h"

namespace cordon::overlay {

// The entries of `host` to change, with "" for one to remove. `base` is what both indexes started
// from. Where the host has changed an entry it stays, unless its path is in `committed`: there it
// would make the host's next commit revert the run's.
GitEntries MergeIndexes(const GitEntries& base, const GitEntries& host, const GitEntries& run,
                        const std::set<std::string>& committed);

// The paths at which the two differ.
std::set<std::string> Differences(const GitEntries& a, const GitEntries& b);

// `sparse` has the paths among `changes` that are not checked out.
llvm::Error UpdateIndex(const Quarantine& objects, const std::string& git_folder,
                        const GitEntries& changes, const std::set<std::string>& sparse,
                        UndoLog& undo);

}  // namespace cordon::overlay
