// Compares an overlay's upper layer with the host's tree. The workload chose all that is in the
// layer, so no link is followed, no pipe is opened, and the work is bounded by the disk it used.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// What is at a host path now. A path that passes through a link is absent.
llvm::Expected<FileState> StateOf(const std::string& path);

// Whether the workload sees the host's file at `path`, if there is one: the upper layer has no copy
// of it, and has not removed or replaced it or a folder above it.
bool ShowsHost(const ChangeSet& set, size_t overlay, const std::string& path);

// `earlier` is the list from before the last run. It knows what the host had when those paths were
// first changed. `beneath` may have a snapshot's files for each overlay, which then count as the
// host's.
llvm::Expected<std::vector<Change>> Scan(const ChangeSet& set, const std::vector<Change>& earlier,
                                         std::span<const snapshot::Tree> beneath = {});

}  // namespace cordon::overlay
