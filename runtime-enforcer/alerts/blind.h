// Finds an alert, or a pattern of one, that would stay silent whatever the workload did. What the
// host cannot observe is the level's to refuse.
#pragma once

#include <string>

#include "compiler/policy/policy.h"

namespace cordon::enforcer {

enum class Network { kObserved, kUnobserved };

// The reason and the fix. Empty if the alert can fire.
std::string WhyBlind(const AlertRule& alert, const Policy& policy, Network network);

// The pattern with a leading `~` replaced by the caller's home.
std::string WithHome(const std::string& glob);

}  // namespace cordon::enforcer
