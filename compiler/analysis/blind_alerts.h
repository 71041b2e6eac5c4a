// Finds an alert, or one of its patterns, that can never fire. If the host cannot observe
// something, the isolation level refuses the alert instead.
#pragma once

#include <optional>
#include <string>

#include "compiler/policy/policy.h"

namespace cordon {

enum class NetworkAudit { kOff, kOn };

struct Blindness {
  std::string message;  // The reason and the fix.
  // The fault is in the alert itself: no other rule, here or in a child, could fix it.
  bool in_alert = false;
};

// Empty if the alert can fire.
std::optional<Blindness> WhyBlind(const AlertRule& alert, const Policy& policy,
                                  NetworkAudit network);

// Like WhyBlind, for a host that observes everything that the policy lets it observe.
std::optional<Blindness> WhyBlindAnywhere(const AlertRule& alert, const Policy& policy);

// Whether it needs the events that only a tracer sees.
bool WatchesFilesOrPrograms(const AlertRule& alert);

// The pattern with a leading `~` replaced by the caller's home.
std::string WithHome(const std::string& glob);

}  // namespace cordon
