// The numbers by which a guest's kernel knows the host's files. A node is a name in a folder and
// holds no descriptor, so a guest may know more files than a process may have open.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace cordon::enforcer::vm {

struct Node {
  uint64_t parent = 0;  // 0 for the root, and once its name has gone.
  std::string name;
  dev_t device = 0;
  ino_t inode = 0;
  mode_t type = 0;
  uint64_t lookups = 0;
  bool steady = false;          // Whether the guest may cache it.
  std::vector<uint64_t> opens;  // Its handles, through which it is reached when it has no name.
  timespec settled{};           // The change time of the content that the guest has cached.

  // A folder's inode number may change, as in an overlay, and the guest may have mounts on it.
  bool Is(const struct stat& status) const {
    return (status.st_mode & S_IFMT) == type &&
           (S_ISDIR(type) || (status.st_dev == device && status.st_ino == inode));
  }
};

class NodeTable {
 public:
  static constexpr uint64_t kRoot = 1;

  NodeTable();

  Node* Find(uint64_t id);
  // From the root, starting with ".". Empty if it has no name any more, or too long a one.
  std::optional<std::string> PathOf(uint64_t id) const;

  // Returns the node with that name, and increments its lookup count. 0 if the table is full.
  uint64_t Remember(uint64_t parent, const std::string& name, const struct stat& status);
  void Forget(uint64_t id, uint64_t lookups);

  // Returns the node that had the name, or 0.
  uint64_t Unname(uint64_t parent, const std::string& name);
  void Name(uint64_t id, uint64_t parent, const std::string& name);

 private:
  std::unordered_map<uint64_t, Node> nodes_;
  std::map<std::pair<uint64_t, std::string>, uint64_t> names_;
  uint64_t last_ = kRoot;
};

}  // namespace cordon::enforcer::vm
