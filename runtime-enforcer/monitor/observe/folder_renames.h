// Lets a workload rename the host's folders in an overlay. While its call is stopped, the folder is
// replaced with one that overlayfs can rename. The call then goes on and the kernel decides, so a
// workload that changes the path meanwhile gains nothing.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/monitor/observe/live_view.h"
#include "runtime-enforcer/monitor/observe/name_gate.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

class FolderRenames {
 public:
  // `process` is in the sandbox's mount namespace. `steps` must outlive this.
  FolderRenames(const std::vector<MountStep>& steps, pid_t process);

  // The paths are as `view` found them. If this fails, the call gets the kernel's own error.
  void Prepare(const LiveView& view, const NameGate* gate, const std::string& from,
               const std::string& to) const;

 private:
  const MountStep* MountOf(const std::string& path) const;

  const std::vector<MountStep>& steps_;
  UniqueFd mounts_;  // The namespace. Not open if there is no overlay.
};

}  // namespace cordon::enforcer
