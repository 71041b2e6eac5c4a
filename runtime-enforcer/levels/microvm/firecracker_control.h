// Saves and restores a Firecracker machine through its API. A snapshot is the guest's memory, with
// holes for the pages that it never wrote, then the machine's state, and then that state's length.
// A restored machine maps the memory privately, so guests share the pages that they do not change.
#pragma once

#include <string_view>

#include "runtime-enforcer/levels/microvm/vmm.h"
#include "support/error.h"

namespace cordon::enforcer {

inline constexpr const char* kFirecrackerApi = "/vm/api";

// Same contracts as Vmm::Save and Vmm::Restore.
llvm::Error SaveFirecracker(VmmProcess& vmm, SnapshotSink sink);
llvm::Error RestoreFirecracker(VmmProcess& vmm, std::string_view snapshot);

}  // namespace cordon::enforcer
