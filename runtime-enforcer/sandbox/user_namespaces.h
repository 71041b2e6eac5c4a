// Why this host refuses user namespaces, for `cordon run` and `cordon doctor` alike.
#pragma once

#include <string>

namespace cordon::enforcer {

// "; CAUSE; FIX", to follow the text of `error`. Empty for an errno that does not mean a refusal.
std::string WhyNoUserNamespaces(int error);

}  // namespace cordon::enforcer
