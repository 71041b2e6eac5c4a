// A policy's syscall rules as a unit's settings.
#pragma once

#include <string>

#include "compiler/targets/emission.h"

namespace cordon {

// Lines for [Service]. Answers for the `syscalls` section.
std::string SystemdSyscalls(Emission& out);

}  // namespace cordon
