// Spares runsc its waits for the host kernel's RCU grace periods, which take about 10 ms each. None
// of this confines anything: without it, runsc is only slower.
#pragma once

#include "runtime-enforcer/sandbox/launch_spec.h"

namespace cordon::enforcer::gvisor {

// Sets the filter of `launch`, which refuses nothing, and adds a hook.
void QuickenStart(LaunchSpec& launch);

}  // namespace cordon::enforcer::gvisor
