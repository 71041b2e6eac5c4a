// Adds a rule to a policy's text, and leaves the rest of the text as it is.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon {

// Whether a `section` of the policy named `policy` has `rule`, token for token.
bool HasRule(std::string_view text, std::string_view policy, std::string_view section,
             std::string_view rule);

// Puts `rule` at the end of the last `section` of the policy named `policy`, or in a new section.
// `text` came from NormalizeText and has no syntax error. Empty if it has no such policy.
std::optional<std::string> AddRule(std::string_view text, std::string_view policy,
                                   std::string_view section, std::string_view rule);

}  // namespace cordon
