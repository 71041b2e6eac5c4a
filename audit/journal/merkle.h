// RFC 6962 Merkle trees that only grow. A tree is held as its frontier: the roots of its perfect
// subtrees, largest first, one for each bit that is set in its size.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/sha256.h"

namespace cordon::audit {

Digest LeafHash(std::string_view leaf);
Digest NodeHash(const Digest& left, const Digest& right);

class MerkleTree {
 public:
  // Returns nothing if `frontier` has the wrong length for a tree of `size` leaves.
  static std::optional<MerkleTree> Resume(uint64_t size, std::vector<Digest> frontier);

  void Append(std::string_view leaf) { AppendHash(LeafHash(leaf)); }
  void AppendHash(const Digest& leaf_hash);

  Digest Root() const;
  uint64_t size() const { return size_; }
  const std::vector<Digest>& frontier() const { return frontier_; }

 private:
  uint64_t size_ = 0;
  std::vector<Digest> frontier_;
};

}  // namespace cordon::audit
