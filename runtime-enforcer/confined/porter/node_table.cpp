#include "runtime-enforcer/confined/porter/node_table.h"

#include <algorithm>

#include <climits>

namespace cordon::enforcer::vm {

constexpr size_t kMaxNodes = 1 << 20;

NodeTable::NodeTable() { nodes_[kRoot] = {.type = S_IFDIR}; }

Node* NodeTable::Find(uint64_t id) {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : &found->second;
}

std::optional<std::string> NodeTable::PathOf(uint64_t id) const {
  std::string path;
  while (id != kRoot) {
    const auto found = nodes_.find(id);
    if (found == nodes_.end() || path.size() >= PATH_MAX) return std::nullopt;
    path.insert(0, "/" + found->second.name);
    id = found->second.parent;
  }
  return "." + path;
}

uint64_t NodeTable::Remember(uint64_t parent, const std::string& name, const struct stat& status) {
  if (const auto found = names_.find({parent, name}); found != names_.end()) {
    Node& node = nodes_.at(found->second);
    if (node.Is(status)) {
      ++node.lookups;
      return found->second;
    }
  }
  if (nodes_.size() >= kMaxNodes) return 0;
  nodes_[++last_] = {.device = status.st_dev,
                     .inode = status.st_ino,
                     .type = status.st_mode & S_IFMT,
                     .lookups = 1};
  Name(last_, parent, name);
  return last_;
}

void NodeTable::Forget(uint64_t id, uint64_t lookups) {
  Node* const node = Find(id);
  if (node == nullptr || id == kRoot) return;
  node->lookups -= std::min(node->lookups, lookups);
  if (node->lookups > 0) return;
  names_.erase({node->parent, node->name});
  nodes_.erase(id);
}

uint64_t NodeTable::Unname(uint64_t parent, const std::string& name) {
  const auto found = names_.find({parent, name});
  if (found == names_.end()) return 0;
  const uint64_t id = found->second;
  nodes_.at(id).parent = 0;
  names_.erase(found);
  return id;
}

void NodeTable::Name(uint64_t id, uint64_t parent, const std::string& name) {
  Unname(parent, name);
  Node* const node = Find(id);
  if (node == nullptr) return;
  node->parent = parent;
  node->name = name;
  names_[{parent, name}] = id;
}

}  // namespace cordon::enforcer::vm
