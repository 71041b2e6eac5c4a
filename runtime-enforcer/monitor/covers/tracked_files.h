// git has to read each file that it tracks, and takes one that it cannot read for a change. So the
// cover of a hidden file that git tracks shows what git's index has for it. The workload can read
// that from the repository anyway, and the file's uncommitted content stays hidden.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/cover_names.h"

namespace cordon::enforcer {

// Gives a kHide of a file that content, or takes it away. Returns the folder of the index that
// decides, if the file is in a repository that the workload can read.
std::optional<std::string> ShowTrackedContent(MountStep& cover, const CoverNames& names,
                                              const std::vector<MountStep>& steps);

}  // namespace cordon::enforcer
