#pragma once

#include <sys/types.h>

#include <span>

#include "runtime-enforcer/sandbox/network/routed.h"
#include "support/error.h"

namespace cordon::guest {

// Moves the network card, and the calling process, into the network namespace of `workload`.
llvm::Error GiveNetworkCard(pid_t workload, std::span<const enforcer::LoopbackRoute> routes);

// What a command sent just before it exited would be lost with the machine. This waits, for a few
// seconds at most, until the gateway has it.
void AwaitUnsentBytes();

}  // namespace cordon::guest
