// Leads from a guest's nodes to the host's files. Each request opens the folder that it names from
// the root, through no symbolic link, and acts on one name in it. Only regular files and folders
// are ever opened.
#pragma once

#include <fcntl.h>
#include <linux/fuse.h>

#include <map>
#include <string>

#include "runtime-enforcer/confined/porter/node_table.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::vm {

inline constexpr uint64_t kSteadySeconds = 60;
inline constexpr int kOpenFlags = O_ACCMODE | O_TRUNC | O_SYNC;  // Those that a guest may choose.

// A name in an open folder.
struct Place {
  UniqueFd folder;  // If it is invalid, errno says why.
  std::string name;

  explicit operator bool() const { return static_cast<bool>(folder); }
  int at() const { return folder.get(); }
  const char* c_str() const { return name.c_str(); }
  bool Stat(struct stat& status) const {
    return folder && ::fstatat(at(), c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  }
  UniqueFd Open(uint32_t flags, mode_t mode, struct stat& status) const;
};

// What fails leaves the cause in errno.
class ServedTree {
 public:
  ServedTree(UniqueFd root, std::map<std::string, bool> steady);

  NodeTable& nodes() { return nodes_; }

  Place In(uint64_t folder, std::string name) const;
  // Where the node is, if it still is. ESTALE makes the guest's kernel look its path up again.
  Place Locate(uint64_t id, struct stat& status);
  UniqueFd Open(uint64_t id, uint32_t flags);
  // With O_PATH. The root stands in for a node that has no name.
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
