// The gateway's process: it gathers what it needs from the host, confines itself, and serves.
#pragma once

#include "support/unique_fd.h"

namespace cordon::enforcer {

// Runs in a child of the monitor that holds no signing key. It learns all about the run from the
// monitor's Start message, and answers Ready or Failed; see protocols/gateway_protocol.h.
[[noreturn]] void BecomeGateway(UniqueFd channel);

}  // namespace cordon::enforcer
