// Asks a runtime, such as runsc or QEMU, for its version. That runs it outside any sandbox.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer {

// What `program --version` prints. A name without a slash is looked for on the caller's PATH.
llvm::Expected<std::string> AskVersion(const std::string& program);

// Like AskVersion, for a path. Starting a runtime is slow, so the store caches the answer until the
// file changes.
llvm::Expected<std::string> ProgramVersion(const std::string& program);

}  // namespace cordon::enforcer
