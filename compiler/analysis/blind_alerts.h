// Finds an alert, or a pattern of one, that would stay silent whatever the workload did. What the
// host cannot observe is the level's to refuse.
#pragma once

#include <optional>
#include <string>

#include "compiler/policy/policy.h"

namespace cordon {

enum class NetworkAudit { kOff, kOn };

struct Blindness {
  std::string message;    // The reason and the fix.
  bool in_alert = false;  // No other rule, of this policy or a child, could mend it.
};

// Empty if the alert can fire.
std::optional<Blindness> WhyBlind(const AlertRule& alert, const Policy& policy,
                                  NetworkAudit network);

// The same for a run on a host that observes all that the policy lets it.
std::optional<Blindness> WhyBlindAnywhere(const AlertRule& alert, const Policy& policy);

// Whether it needs the events that only a tracer sees.
bool WatchesFilesOrPrograms(const AlertRule& alert);

// The pattern with a leading `~` replaced by the caller's home.
std::string WithHome(const std::string& glob);

}  // namespace cordon
