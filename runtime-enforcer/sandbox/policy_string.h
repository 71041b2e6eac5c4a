// Quotes a path that a workload chose, for a rule that Cordon suggests.
#pragma once

#include <optional>
#include <string>

namespace cordon::enforcer {

// The result is in quotes, with no param and no wildcard. Empty if a policy cannot express the
// text.
std::optional<std::string> PolicyString(const std::string& text);

}  // namespace cordon::enforcer
