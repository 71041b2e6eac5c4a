// The files that make up this copy of Cordon. A workload that could change one would choose what
// the next run, or the next helper of this run, executes outside the sandbox.
#pragma once

#include <string>
#include <vector>

namespace cordon {

// The paths of `cordon`, of its helpers' folder and, if a Python or npm package carries them, of
// whatever finds and loads that package. Each exists. Some may be symbolic links.
std::vector<std::string> OwnInstallation();

// The same for the `cordon` at the real path `program`.
std::vector<std::string> InstallationOf(const std::string& program);

}  // namespace cordon
