// Finds the processes of one call by their mark. It uses no cgroup, since not every level has them.
#pragma once

#include <cstdint>

#include "runtime-enforcer/os/call_mark.h"

namespace cordon::enforcer::calls {

// Call it once, before the others. They then work even if no descriptor is left.
bool OpenProcessList();

// Signals each process of the call once. False if it has none.
bool SignalEach(int64_t call, MarkLimit mark, int signal);

// Kills each process of the call, also while they fork. False if it had none.
bool Sweep(int64_t call, MarkLimit mark);

}  // namespace cordon::enforcer::calls
