// The parts of the init for guests of the `firecracker` and `qemu` targets.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "compiler/targets/guest_plan.h"
#include "runtime-enforcer/protocols/boot_job.h"

namespace cordon::enforcer::vm_boot {

// Where the disk with the mounts' files is. No workload sees it there.
inline constexpr const char* kFilesDisk = "/.cordon-files";

struct FileStamp {
  mode_t mode = 0;
  ino_t inode = 0;
  int64_t changed = 0;  // 0 for a folder.

  bool operator==(const FileStamp&) const = default;
};
using Listing = std::map<std::string, FileStamp>;

// Puts each of the job's trees at its own path, and gives them to the workload's user.
llvm::Error MountTrees(const GuestJob& job);

// All that is in the sources of the `write` mounts.
llvm::Expected<Listing> ListWritable(const GuestPlan& plan, const GuestJob& job);

// Writes the differences to `disk`, starting at kFirstChangeAt.
llvm::Error SendChanges(const Listing& before, const Listing& after, int disk);

// Confines the command as level `namespace` does, but with no monitor. Returns its exit status.
llvm::Expected<int> RunWorkload(const GuestPlan& plan, const GuestJob& job);

}  // namespace cordon::enforcer::vm_boot
