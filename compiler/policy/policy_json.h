// policy.json: the portable form of a checked policy.
#pragma once

#include <string>

#include "compiler/policy/policy.h"

namespace cordon {

inline constexpr int kPolicyJsonVersion = 1;

// The same bytes wherever and whenever the policy is compiled. Ends with a newline.
std::string PolicyJson(const Policy& policy);

}  // namespace cordon
