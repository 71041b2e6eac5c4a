// Spells a path that a workload chose, for a rule that Cordon suggests.
#pragma once

#include <optional>
#include <string>

namespace cordon::enforcer {

// In quotes, with no param and no wildcard. Empty if a policy cannot spell the text.
std::optional<std::string> PolicyString(const std::string& text);

}  // namespace cordon::enforcer
