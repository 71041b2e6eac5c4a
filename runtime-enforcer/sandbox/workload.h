#pragma once

#include <cstdint>

#include "runtime-enforcer/sandbox/child_context.h"

namespace cordon::enforcer {

// Confines the calling process and executes the command. Runs in init's first child.
[[noreturn]] void BecomeWorkload(const ChildContext& context, Handoff& handoff, int terminal);

// Leaves the calling process, and all that it executes, with exactly these capabilities.
bool KeepOnlyCapabilities(uint64_t capabilities);

}  // namespace cordon::enforcer
