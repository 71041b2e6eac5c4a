// What the host's text files held when a run that edited them ended. If the host edits one later,
// this is the common ancestor from which the two edits can be merged.
#pragma once

#include <map>
#include <string>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// Saves those that are not saved yet. A file that is left out, for its size or because the store is
// full, can still be applied, but cannot be merged.
void SaveBases(const ChangeSet& set);

// The contents by their digests.
std::map<std::string, std::string> ReadBases(const ChangeSet& set);

}  // namespace cordon::overlay
