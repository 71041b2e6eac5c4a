// Finding a VMM and asking it for its version.
#pragma once

#include <optional>
#include <string>

#include "support/error.h"

namespace cordon::enforcer {

// The real path of the first on PATH. A relative folder is passed over: it may be the workload's.
std::optional<std::string> FindProgram(const std::string& name);

// What `program --version` prints. The store remembers it until the file changes.
llvm::Expected<std::string> ProgramVersion(const std::string& program);

}  // namespace cordon::enforcer
