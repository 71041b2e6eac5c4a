// The parts of a launch script that stop it, with status 125, where a rule would not hold.
#pragma once

#include <string>
#include <string_view>

#include "compiler/targets/view.h"

namespace cordon {

// On another architecture, a profile would still load, but lack calls and have wrong constants.
std::string OnlyOn(Arch arch);

// Stops the launch where the host would make a rule of `view` untrue: a source or a protected path
// is absent or of another kind, a symbolic link leads to or around a cover, or a runtime would
// create a mount point.
std::string HostChecks(const View& view);

// Stops the launch if something is mounted beneath `folder`, which `origin` makes read-only.
std::string NoMountsBeneath(const std::string& folder, const Origin& origin);

// Stops the launch if the workload could rewrite the script's own folder for the next one, or an
// earlier one may have left a link that leads a mount elsewhere. The two below come after it.
std::string ScriptOutOfReach(const View& view);

// Sets `$safe_path`, for what runs after the workload, to the part of PATH that it cannot change.
std::string SafePath();

// SafePath, and `$safe_folder` for temporary files. Stops the launch if the workload could replace
// `runtime`, which is shell text for a command's name.
std::string RuntimeOutOfReach(std::string_view runtime);

}  // namespace cordon
