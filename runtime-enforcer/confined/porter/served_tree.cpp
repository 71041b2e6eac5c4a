#include "runtime-enforcer/confined/porter/served_tree.h"

#include <algorithm>
#include <cerrno>

#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "support/folders.h"

namespace cordon::enforcer::vm {

// The name may have been replaced by a pipe since it was checked.
UniqueFd Place::Open(uint32_t flags, mode_t mode, struct stat& status) const {
  UniqueFd file(::openat(at(), c_str(),
                         static_cast<int>(flags) | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                         mode));
  if (!file || ::fstat(file.get(), &status) != 0) return {};
  errno = EACCES;
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ? std::move(file) : UniqueFd();
}

ServedTree::ServedTree(UniqueFd root, std::map<std::string, bool> steady)
    : root_(std::move(root)), steady_(std::move(steady)) {
  nodes_.Find(NodeTable::kRoot)->steady = steady_["/"];
}

Place ServedTree::In(uint64_t folder, std::string name) const {
  const std::optional<std::string> path = nodes_.PathOf(folder);
  errno = ESTALE;
  if (!path) return {};
  std::string whole = name == "." ? "/" : path->substr(1) + "/" + name;
  return {OpenStrictly(root_.get(), path->c_str(), O_PATH | O_DIRECTORY), std::move(name),
          std::move(whole)};
}

Place ServedTree::Locate(uint64_t id, struct stat& status) {
  const Node* const node = nodes_.Find(id);
  if (node != nullptr) {
    Place place = id == NodeTable::kRoot ? In(id, ".") : In(node->parent, node->name);
    const bool found = place.Stat(status);
    if (found && node->Is(status)) return place;
    if (!found && errno == EACCES) return {};
  }
  errno = ESTALE;
  return {};
}

// The guest sees one device, so the top bits of an inode number tell the host's devices apart.
fuse_attr ServedTree::Describe(const struct stat& status) {
  const uint64_t device = devices_.try_emplace(status.st_dev, devices_.size()).first->second;
  fuse_attr attributes{.ino = status.st_ino ^ (device << 48)};
  attributes.size = status.st_size;
  attributes.blocks = status.st_blocks;
  attributes.atime = status.st_atim.tv_sec;
  attributes.mtime = status.st_mtim.tv_sec;
  attributes.ctime = status.st_ctim.tv_sec;
  attributes.atimensec = status.st_atim.tv_nsec;
  attributes.mtimensec = status.st_mtim.tv_nsec;
  attributes.ctimensec = status.st_ctim.tv_nsec;
  attributes.mode = status.st_mode;
  attributes.nlink = status.st_nlink;
  attributes.uid = status.st_uid;
  attributes.gid = status.st_gid;
  attributes.rdev = status.st_rdev;
  attributes.blksize = kMaxFileTransferBytes;
  return attributes;
}

fuse_entry_out ServedTree::Enter(uint64_t parent, const std::string& name,
                                 const struct stat& status) {
  const uint64_t id = nodes_.Remember(parent, name, status);
  Node* const node = nodes_.Find(id);
  if (node == nullptr) return {};
  const auto mount = steady_.find(nodes_.PathOf(id).value_or(".").substr(1));
  node->steady = mount != steady_.end() ? mount->second : nodes_.Find(parent)->steady;
  // Elsewhere only a folder's name is cached, since what is beneath it is found by path anyway.
  // A file is looked up at each use of its path, so its attributes need last only for that call.
  constexpr uint32_t kNanosecondsOfOneCall = 10'000'000;
  const uint64_t seconds = node->steady ? kSteadySeconds : 0;
  return {.nodeid = id,
          .entry_valid = std::max<uint64_t>(seconds, S_ISDIR(status.st_mode) ? 1 : 0),
          .attr_valid = seconds,
          .attr_valid_nsec = S_ISDIR(status.st_mode) ? 0 : kNanosecondsOfOneCall,
          .attr = Describe(status)};
}

UniqueFd ServedTree::Open(uint64_t id, uint32_t flags) {
  struct stat status;
  const Place place = Locate(id, status);
  if (!place) return {};
  errno = EACCES;
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return {};
  return place.Open(flags & kOpenFlags, 0, status);
}

UniqueFd ServedTree::ReferTo(uint64_t id) const {
  return OpenStrictly(root_.get(), nodes_.PathOf(id).value_or(".").c_str(), O_PATH | O_NOFOLLOW);
}

}  // namespace cordon::enforcer::vm
