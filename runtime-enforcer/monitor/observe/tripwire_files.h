// The file system that the tripwire serves. It is read-only and never changes. It has the sandbox's
// mount points and the folders above them, and an empty node for each hidden file or folder.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/monitor/observe/trip.h"
#include "runtime-enforcer/os/fuse_message.h"
#include "runtime-enforcer/sandbox/launch_spec.h"

namespace cordon::enforcer {

class TripwireFiles {
 public:
  // Called with a path in the sandbox, before the thread that tried it gets its answer.
  using OnTrip = llvm::function_ref<void(std::string path)>;

  // Takes over the mount points that init would have made in the root and in the tmpfs at `home`,
  // and says so in `launch`. The root must be a skeleton.
  TripwireFiles(LaunchSpec& launch, const std::string& home);

  // Nothing for a request that takes no reply.
  std::optional<FuseReply> Answer(FuseRequest& request, OnTrip trip) const;

 private:
  struct Node {
    mode_t mode;
    std::string path;  // Where the workload sees it.
    std::string content;
    std::map<std::string, uint64_t> children;

    bool is_hidden() const { return (mode & ACCESSPERMS) == 0; }
    bool trips_each_time() const { return path == kLastOnPath && S_ISLNK(mode); }
  };

  uint64_t Add(uint64_t folder, const std::string& name, Node node);
  void AddTarget(uint64_t top, const MountStep& step);
  const Node& At(uint64_t id) const { return nodes_[id - FUSE_ROOT_ID]; }
  fuse_attr AttributesOf(uint64_t id) const;
  FuseReply EntryOf(uint64_t id) const;
  FuseReply Lookup(const Node& folder, const std::string& name, OnTrip trip) const;
  FuseReply List(uint64_t id, const fuse_read_in& wanted) const;

  std::vector<Node> nodes_;
  fuse_attr common_;
};

}  // namespace cordon::enforcer
