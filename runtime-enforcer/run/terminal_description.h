#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// A terminal that is newer than the system keeps its description in the user's home, or where a
// variable says. A policy that passes TERM gets a copy of that one file, and TERMINFO leads to it.
void AddTerminalDescription(const Job& job, Setup& setup);

}  // namespace cordon::enforcer
