// Runs the command inside the guest, with the same sandbox, monitor and limits as level
// `namespace`.
#pragma once

#include "runtime-enforcer/protocols/microvm/guest_order.h"
#include "runtime-enforcer/protocols/microvm/packet_link.h"

namespace cordon::guest {

// An error means that the command did not start.
llvm::Expected<enforcer::vm::Ended> RunOrder(const enforcer::vm::GuestOrder& order,
                                             enforcer::vm::PacketLink& host);

}  // namespace cordon::guest
