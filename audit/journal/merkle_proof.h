// RFC 6962 proofs: that a leaf is in a tree, and that one tree is the start of another.
// Making one needs every leaf's hash, and takes time linear in their number.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/sha256.h"

namespace cordon::audit {

struct TreeHead {
  uint64_t size = 0;
  Digest root{};
};

using Proof = std::vector<Digest>;

// `index` is below the number of leaves.
Proof ProveInclusion(std::span<const Digest> leaves, uint64_t index);
bool ProvesInclusion(const Proof& proof, const Digest& leaf, uint64_t index, const TreeHead& tree);

// `earlier_size` is from 1 to the number of leaves. Nothing is proved about an empty tree.
Proof ProveConsistency(std::span<const Digest> leaves, uint64_t earlier_size);
bool ProvesConsistency(const Proof& proof, const TreeHead& earlier, const TreeHead& later);

}  // namespace cordon::audit
