// For tests and benchmarks: a network in which no packet can leave the machine.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::testing {

// Moves this process, which must have one thread, into network and mount namespaces of its own.
// There every address is local, anyone may listen on any port, /etc/hosts holds `hosts`, and the
// name server is 127.0.0.1. Only the first call does anything.
llvm::Error EnterPrivateNetwork(const std::string& hosts);

}  // namespace cordon::testing
