// What passes between `cordon vm boot` and a guest that has no channel to its host. The plan and
// the job go in with the initrd, and the mounts' files on a disk. The result comes back on another.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/sandbox/host.h"

namespace cordon::enforcer::vm_boot {

// The part of a run that the host decides at boot, and that is not in the plan.
struct GuestJob {
  std::vector<std::string> argv;
  std::vector<std::string> env;
  Host host;
  std::vector<std::string> sources;  // For each of GuestPlan::disks: a real path, or "" if absent.
  std::vector<std::string> trees;    // The outermost sources. Each is at its own path on the disk.
  std::vector<Cover> covers;         // What the host found to hide and protect among them.
  uint64_t disk = 0;                 // The bytes that the workload may add to them.
};

// The result disk starts with this, which the guest writes last.
struct ResultHeader {
  static constexpr std::array<char, 12> kMagic = {"cordon done"};

  std::array<char, 12> magic = kMagic;
  int32_t status = 0;
};

// Each is followed by an absolute path and then a file's content or a link's text.
struct ChangeHeader {
  uint32_t mode = 0;       // With the file's type. 0 if it was removed.
  uint32_t path_size = 0;  // 0 ends the list.
  uint64_t size = 0;
};

inline constexpr uint64_t kFirstChangeAt = 4096;

}  // namespace cordon::enforcer::vm_boot
