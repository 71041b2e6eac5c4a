// What the store keeps to start guests sooner: initrds that hold the init, and snapshots. Each is
// named by the digest of its inputs, and the least recently used are evicted.
#pragma once

#include <string>

#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "support/error.h"

namespace cordon::enforcer {

struct BootInitrd {
  std::string path;
  std::string init_digest;
};

// `modules`, which may have no path, followed by an archive with the guest's init.
llvm::Expected<BootInitrd> MakeInitrd(const std::string& store, const VmFile& modules);

// False if there is no such file.
bool MarkBootFileUsed(const std::string& path);
// Removes all but the most recently used files.
void TrimBootFiles(const std::string& folder);

}  // namespace cordon::enforcer
