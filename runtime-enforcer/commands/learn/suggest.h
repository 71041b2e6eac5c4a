// Drafts a policy from a past run's denials.
#pragma once

#include <string>

#include "runtime-enforcer/commands/learn/tries.h"
#include "support/error.h"

namespace cordon::learn {

// A policy that extends the run's, or only comments if there is nothing to add.
llvm::Expected<std::string> SuggestPolicy(const std::string& store, const std::string& journal);

// The name of the file that held the run's policy, without its folder.
llvm::Expected<std::string> MainFileOf(const std::string& store, const Tries& tries);

}  // namespace cordon::learn
