// Delivers one message to a sink. No error quotes the binding, which may hold a secret.
#pragma once

#include "runtime-enforcer/protocols/sender_protocol.h"
#include "support/error.h"

namespace cordon::enforcer {

// Finds the problems that can be detected before anything is sent.
llvm::Error CheckSink(const Sink& sink);

// Waits for the receiver.
llvm::Error Deliver(const Sink& sink, const SinkMessage& message);

}  // namespace cordon::enforcer
