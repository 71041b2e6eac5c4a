// Saves and restores a QEMU machine through its control protocol. The state travels over a socket,
// which every version takes: 7.2 has no `file:`, and 11 refuses `fd:` for a file.
#pragma once

#include <string_view>

#include "runtime-enforcer/levels/microvm/vmm.h"
#include "support/error.h"

namespace cordon::enforcer {

// Same contracts as Vmm::Save and Vmm::Restore.
llvm::Error SaveQemu(int orders, SnapshotSink sink);
llvm::Error RestoreQemu(int orders, std::string_view snapshot);

}  // namespace cordon::enforcer
