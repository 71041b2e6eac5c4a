// Finds the changes that git ignores, so that a review can fold them into one line. Only the host's
// rules count. Otherwise a workload could hide a file from the review by adding it to .gitignore.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/commands/changes/reviewed.h"

namespace cordon::overlay {

// Sets `ignored`. It skips the host's tracked files, and the paths in `tracked`. If git cannot
// tell, nothing is ignored.
void MarkIgnored(const std::set<std::string>& tracked, std::vector<Reviewed>& items);

}  // namespace cordon::overlay
