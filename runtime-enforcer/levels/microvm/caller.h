// What a workload on the host would inherit from its caller, and a guest has to be told.
#pragma once

#include <string>

#include "runtime-enforcer/protocols/microvm/guest_order.h"

namespace cordon::enforcer {

// Fills in the ids, the umask, the limit on open files, the ignored signals, the streams, the
// terminal and fresh entropy.
llvm::Error DescribeCaller(const Limits& limits, vm::GuestOrder& order);

// The porter's argument for the order's streams.
std::string PorterStreams(const vm::GuestOrder& order);

}  // namespace cordon::enforcer
