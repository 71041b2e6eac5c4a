// What the store keeps to start guests sooner: initrds that hold the init, and snapshots. Each is
// named by the digest of all that went into it, and the least recently used make room.
#pragma once

#include <string>

#include "runtime-enforcer/vm_image/prepared.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

struct BootInitrd {
  std::string path;
  std::string init_digest;
};

// `modules`, which may have no path, followed by an archive with the guest's init.
llvm::Expected<BootInitrd> MakeInitrd(const std::string& store, const VmFile& modules);

// A guest that has booted and has been told nothing of any run.
class Snapshot {
 public:
  // It serves only the same `machine`, and only until the host restarts.
  Snapshot(const std::string& store, const std::string& machine);

  // Invalid if there is none.
  UniqueFd Open() const;
  // A file without a name, or an invalid one if the store has no room or no such files.
  UniqueFd Begin(uint64_t bytes) const;
  void Keep(const UniqueFd& file) const;
  void Discard() const;

 private:
  std::string folder_;
  std::string path_;
};

}  // namespace cordon::enforcer
