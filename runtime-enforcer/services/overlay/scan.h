// Compares an overlay's upper layer with the host's tree. The workload chose all that is in the
// layer, so no link is followed, no pipe is opened, and the work is bounded by the disk it used.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// What is at a host path now. A path that passes through a link is absent.
llvm::Expected<FileState> StateOf(const std::string& path);

// Opens a regular file for reading, and nothing else.
llvm::Expected<UniqueFd> OpenContent(const std::string& path);

// Makes the copies readable by their owner on the way.
llvm::Expected<std::vector<Change>> Scan(const ChangeSet& set);

}  // namespace cordon::overlay
