// Drafts a policy from a past run's denials.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::learn {

// A policy that extends the run's, or only comments if there is nothing to add.
llvm::Expected<std::string> SuggestPolicy(const std::string& store, const std::string& journal);

}  // namespace cordon::learn
