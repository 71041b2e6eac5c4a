// Why this host refuses user namespaces, for `cordon run` and `cordon doctor` alike.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer {

// For a trial in a child: enters a new user and mount namespace, with the same ids and private
// mounts.
llvm::Error EnterOwnNamespaces();

// "; CAUSE; FIX", to follow the text of `error`. Empty for an errno that does not mean a refusal.
std::string WhyNoUserNamespaces(int error);

}  // namespace cordon::enforcer
