// The tmpfs folders of a sandbox, reached from outside it: by the monitor, or by a guest's init.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/services/snapshot/files/archive.h"
#include "runtime-enforcer/services/snapshot/files/walk.h"

namespace cordon::snapshot {

// It holds the shared memory and semaphores of processes, and those are not saved.
inline constexpr const char* kSharedMemory = "/dev/shm";

bool IsPrivateFolder(const enforcer::MountStep& step);

// The targets of the mounts directly beneath `folder`, as paths within it.
std::set<std::string> MountPointsIn(const enforcer::MountStep& folder,
                                    const std::vector<enforcer::MountStep>& steps);

class PrivateFolders {
 public:
  // Makes init hand over each private folder among `steps`.
  llvm::Error Ask(std::vector<enforcer::MountStep>& steps);
  // Call it once init has made the mounts.
  llvm::Error Receive();

  // Copies files into folders that hold only their mount points.
  llvm::Error Fill(const Folders& files) const;

  // What the workload has written. If a folder has layers beneath it, this is one more layer.
  using Known = std::map<std::string, KnownFiles>;
  llvm::Expected<Folders> List(Known& known) const;

  void Close() { folders_.clear(); }

 private:
  struct Folder {
    WalkOptions options;
    UniqueFd fd;
  };

  enforcer::SocketPair sockets_;
  std::vector<Folder> folders_;  // In the order of their steps.
};

}  // namespace cordon::snapshot
