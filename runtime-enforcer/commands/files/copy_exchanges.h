// The exchanges that copy a file or a tree into a sandbox, or out of one.
#pragma once

#include <memory>

#include "runtime-enforcer/commands/files/exchange.h"
#include "runtime-enforcer/commands/files/host_paths.h"

namespace cordon::enforcer::files {

// An error is about the host's end, and nothing has been copied.
llvm::Expected<std::unique_ptr<Exchange>> MakeCopyExchange(const Copy& copy,
                                                           const SandboxView& view);

}  // namespace cordon::enforcer::files
