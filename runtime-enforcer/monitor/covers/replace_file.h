// The changes that the monitor makes for the workload, because their target is a mount point.
// They open files in the workload's view, so none can reach what it does not show. Each returns
// an errno, or 0.
#pragma once

#include <string>

#include "runtime-enforcer/sandbox/late_mounts.h"

namespace cordon::enforcer {

// Puts `content` in the place of the protected file `cover.target`, and removes `source`. The new
// file is covered before it gets the name, so there is no moment at which it can be written.
llvm::Expected<int> ReplaceProtected(const LateMounts& view, const std::string& source,
                                     const MountStep& cover, const std::string& content);

// A file that is mounted by itself gets the content of `source`, which is removed.
int ReplaceMounted(const LateMounts& view, const std::string& source, const MountStep& mount);

// As unlinkat. The mounts on that name go with it.
int RemoveMountPoint(const LateMounts& view, const std::string& path, int flags);

// Whether a rename could move it: an ordinary file of the caller's, on a writable mount, and no
// cover. It is then open with O_PATH.
UniqueFd OpenMovable(const LateMounts& view, const std::string& source);

}  // namespace cordon::enforcer
