// The files and folders that a guest has open, and the requests for their content.
#pragma once

#include <map>

#include "runtime-enforcer/confined/porter/file_budget.h"
#include "runtime-enforcer/confined/porter/served_tree.h"
#include "runtime-enforcer/os/fuse_message.h"

namespace cordon::enforcer::vm {

class OpenFiles {
 public:
  OpenFiles(ServedTree& tree, Space& space, uint64_t bytes_a_second)
      : tree_(tree), space_(space), reading_(bytes_a_second), writing_(bytes_a_second) {}

  // A descriptor, or -1.
  int FileOf(uint64_t handle) const;
  int AnyFileOf(uint64_t id);

  // The node must exist.
  fuse_open_out Hold(uint64_t id, UniqueFd file);

  FuseReply Release(FuseRequest& request);
  FuseReply Read(FuseRequest& request);
  FuseReply Write(FuseRequest& request);
  FuseReply List(FuseRequest& request);

 private:
  struct Handle {
    UniqueFd file;
    uint64_t node = 0;
  };

  ServedTree& tree_;
  Space& space_;
  Pace reading_;
  Pace writing_;
  std::map<uint64_t, Handle> handles_;
  uint64_t last_handle_ = 0;
};

}  // namespace cordon::enforcer::vm
