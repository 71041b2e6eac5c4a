// Finds Cordon's other programs. CMake's cordon_helper builds one.
#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon {

// The real path of libexec/cordon/NAME: beside `cordon` in a build tree, beside its folder once
// installed. No variable overrides it, because a helper is part of the enforcer.
llvm::Expected<std::string> FindHelper(std::string_view name);

// The folder in which the `cordon` at the absolute path `program` looks for its helpers.
std::string HelperFolderOf(const std::string& program);

// The path of `cordon` itself, also for a helper.
llvm::Expected<std::string> FindCordon();

}  // namespace cordon
