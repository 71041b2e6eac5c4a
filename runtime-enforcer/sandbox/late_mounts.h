// Adds covers to a sandbox that is running. Nothing in the sandbox may mount, so a short-lived
// child of the monitor joins its namespaces to do it. The workload cannot see or signal that child.
//
// The kernel does not lock these mounts, as it does those of the launch. A workload with
// CAP_SYS_ADMIN could make one writable again.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxScratchBytes = 256 << 10;

class LateMounts {
 public:
  // `process` has the workload's view as its root.
  static llvm::Expected<LateMounts> Of(pid_t process);

  // A path of the view that passes no link. The monitor's own rights apply.
  UniqueFd Open(const std::string& path, uint64_t flags) const;

  // Whether something is mounted at a path of the view.
  bool IsMountPoint(const std::string& path) const;

  // Whether a process of the host sees this view.
  bool Holds(pid_t process) const;

  // Takes covers of kinds kHide and kProtect. One whose target has gone is left out. A kHide that
  // is `writable` shows a scratch file in memory, which the workload can write.
  llvm::Error Add(std::span<const MountStep> covers) const;

  // Unmounts a scratch file, which is open with O_PATH, unless its mount has gone already.
  llvm::Error RemoveScratch(int file, const std::string& path) const;

 private:
  llvm::Error InSandbox(const std::string& path, llvm::function_ref<llvm::Error()> body) const;

  UniqueFd namespace_;
  UniqueFd root_;
};

// Whether an open file is the top of a mount, as a cover is.
bool IsMountRoot(int file);

}  // namespace cordon::enforcer
