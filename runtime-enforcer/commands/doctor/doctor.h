// What this host can enforce for this user, found by trying.
#pragma once

#include <string>

#include "runtime-enforcer/commands/doctor/finding.h"

namespace cordon::enforcer {

// The caller must be `cordon` itself, with no other thread or child.
Findings Examine();

// Whether the host has a store, a valid host config and a complete sandbox at level `namespace`.
bool IsFit(const Findings& findings);

std::string FindingsText(const Findings& findings);
std::string FindingsJson(const Findings& findings);

}  // namespace cordon::enforcer
