#pragma once

#include <string>

#include "compiler/init/project.h"

namespace cordon {

// A formatted policy, with tests, under which the project can be edited, built and committed from
// its own folder. It can reach only the hosts that its tools need.
llvm::Expected<std::string> StarterPolicy(const Project& project);

}  // namespace cordon
