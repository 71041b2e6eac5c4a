#include "audit/journal/merkle.h"

#include <bit>

namespace cordon::audit {

using namespace std::string_view_literals;

Digest NodeHash(const Digest& left, const Digest& right) {
  return Sha256({"\x01"sv, AsBytes(left), AsBytes(right)});
}

Digest LeafHash(std::string_view leaf) { return Sha256({"\x00"sv, leaf}); }

std::optional<MerkleTree> MerkleTree::Resume(uint64_t size, std::vector<Digest> frontier) {
  if (frontier.size() != static_cast<size_t>(std::popcount(size))) return std::nullopt;
  MerkleTree tree;
  tree.size_ = size;
  tree.frontier_ = std::move(frontier);
  return tree;
}

void MerkleTree::AppendHash(const Digest& leaf_hash) {
  Digest hash = leaf_hash;
  for (uint64_t carry = size_++; (carry & 1) != 0; carry >>= 1) {
    hash = NodeHash(frontier_.back(), hash);
    frontier_.pop_back();
  }
  frontier_.push_back(hash);
}

Digest MerkleTree::Root() const {
  if (frontier_.empty()) return Sha256({});
  Digest root = frontier_.back();
  for (size_t i = frontier_.size() - 1; i > 0; --i) root = NodeHash(frontier_[i - 1], root);
  return root;
}

}  // namespace cordon::audit
