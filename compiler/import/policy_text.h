// Prints narrowed profiles as a policy file.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/profile.h"

namespace cordon::import {

// `source` says, in a comment, where they came from. The first of several is the main policy.
llvm::Expected<std::string> PolicyText(const std::vector<Profile>& profiles, Arch arch,
                                       const std::string& source);

}  // namespace cordon::import
