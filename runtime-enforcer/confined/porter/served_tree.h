// Maps a guest's nodes to the host's files. Each request opens its folder from the root without
// following symbolic links, and acts on one name in it. Only regular files and folders are ever
// opened.
#pragma once

#include <fcntl.h>
#include <linux/fuse.h>

#include <map>
#include <string>

#include "runtime-enforcer/confined/porter/node_table.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::vm {

inline constexpr uint64_t kSteadySeconds = 60;
// The open flags that a guest may choose.
inline constexpr int kOpenFlags = O_ACCMODE | O_TRUNC | O_SYNC;

// A name in an open folder.
struct Place {
  UniqueFd folder;  // If it is invalid, errno says why.
  std::string name;
  std::string path;  // In the sandbox.

  explicit operator bool() const { return static_cast<bool>(folder); }
  int at() const { return folder.get(); }
  const char* c_str() const { return name.c_str(); }
  bool Stat(struct stat& status) const {
    return folder && ::fstatat(at(), c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  }
  UniqueFd Open(uint32_t flags, mode_t mode, struct stat& status) const;
};

// On failure, each method sets errno.
class ServedTree {
 public:
  ServedTree(UniqueFd root, std::map<std::string, bool> steady);

  NodeTable& nodes() { return nodes_; }

  Place In(uint64_t folder, std::string name) const;
  // Finds the node, if it is still at its path. ESTALE makes the guest's kernel look the path up
  // again.
  Place Locate(uint64_t id, struct stat& status);
  UniqueFd Open(uint64_t id, uint32_t flags);
  // Opens the node with O_PATH. The root stands in for a node that has no name.
  UniqueFd ReferTo(uint64_t id) const;

  fuse_attr Describe(const struct stat& status);
  // Its node is 0 if the table is full.
  fuse_entry_out Enter(uint64_t parent, const std::string& name, const struct stat& status);

 private:
  UniqueFd root_;
  std::map<std::string, bool> steady_;
  NodeTable nodes_;
  std::map<dev_t, uint64_t> devices_;
};

}  // namespace cordon::enforcer::vm
