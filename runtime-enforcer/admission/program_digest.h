// The digest of a run's command, for its record. An agent is often one file of 300 MB, and hashing
// that would take 200 ms of each start. So the digest of a large file is cached until the file
// changes.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer {

// In hex. `name` is for errors.
llvm::Expected<std::string> ProgramDigest(int file, const std::string& name);

}  // namespace cordon::enforcer
