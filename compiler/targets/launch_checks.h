// The checks with which a launch script exits with status 125 if a rule would not be enforced.
#pragma once

#include <string>
#include <string_view>

#include "compiler/targets/view.h"

namespace cordon {

// On another architecture, a profile would still load, but lack calls and have wrong constants.
std::string OnlyOn(Arch arch);

// Stops the launch where the host would defeat a rule of `view`: a source or a protected path is
// absent or of another kind, a symbolic link leads to or around a cover, or a runtime would create
// a mount point.
std::string HostChecks(const View& view);

// Stops the launch if something is mounted beneath `folder`, which `origin` makes read-only.
std::string NoMountsBeneath(const std::string& folder, const Origin& origin);

// Stops the launch if the workload could rewrite the script's own folder for the next launch, or if
// an earlier workload may have left a link that redirects a mount. Call it before the two functions
// below.
std::string ScriptOutOfReach(const View& view);

// Sets `$safe_path` to the part of PATH that the workload cannot change, for commands that run
// after it.
std::string SafePath();

// Like SafePath, and also sets `$safe_folder` for temporary files. Stops the launch if the workload
// could replace `runtime`, which is shell text for a command's name.
std::string RuntimeOutOfReach(std::string_view runtime);

}  // namespace cordon
