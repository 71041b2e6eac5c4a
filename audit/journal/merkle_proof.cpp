// Making and checking follow the same recursion, from the root down. A proof lists its hashes from
// the leaf up, so checking takes them from the end.
#include "audit/journal/merkle_proof.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "audit/journal/merkle.h"

namespace cordon::audit {
namespace {

using Hashes = std::span<const Digest>;

// The number of leaves under the left child of a tree of at least two.
uint64_t LeftSize(uint64_t size) { return std::bit_floor(size - 1); }

Digest RootOf(Hashes leaves) {
  MerkleTree tree;
  for (const Digest& leaf : leaves) tree.AppendHash(leaf);
  return tree.Root();
}

// Narrows `leaves` to the child that holds leaf `index`, and returns the other child's root.
Digest Descend(Hashes& leaves, uint64_t& index) {
  const Hashes left = leaves.first(LeftSize(leaves.size()));
  const Hashes right = leaves.subspan(left.size());
  const bool goes_left = index < left.size();
  leaves = goes_left ? left : right;
  if (!goes_left) index -= left.size();
  return RootOf(goes_left ? right : left);
}

std::optional<Digest> RootFromPath(Hashes proof, const Digest& leaf, uint64_t index,
                                   uint64_t size) {
  if (size == 1) return proof.empty() ? std::optional(leaf) : std::nullopt;
  if (proof.empty()) return std::nullopt;
  const uint64_t left = LeftSize(size);
  const Hashes rest = proof.first(proof.size() - 1);
  const std::optional<Digest> child = index < left
                                          ? RootFromPath(rest, leaf, index, left)
                                          : RootFromPath(rest, leaf, index - left, size - left);
  if (!child) return std::nullopt;
  return index < left ? NodeHash(*child, proof.back()) : NodeHash(proof.back(), *child);
}

struct Roots {
  Digest earlier;
  Digest later;
};

// `known` is the earlier root while the subtree starts at the first leaf, and null otherwise.
std::optional<Roots> RootsFromPath(Hashes proof, uint64_t earlier, uint64_t later,
                                   const Digest* known) {
  if (earlier == later) {
    if (proof.size() != (known == nullptr ? 1 : 0)) return std::nullopt;
    const Digest& shared = known == nullptr ? proof.front() : *known;
    return Roots{shared, shared};
  }
  if (proof.empty()) return std::nullopt;
  const uint64_t left = LeftSize(later);
  const Hashes rest = proof.first(proof.size() - 1);
  if (earlier <= left) {
    const std::optional<Roots> child = RootsFromPath(rest, earlier, left, known);
    if (!child) return std::nullopt;
    return Roots{child->earlier, NodeHash(child->later, proof.back())};
  }
  const std::optional<Roots> child = RootsFromPath(rest, earlier - left, later - left, nullptr);
  if (!child) return std::nullopt;
  return Roots{NodeHash(proof.back(), child->earlier), NodeHash(proof.back(), child->later)};
}

}  // namespace

Proof ProveInclusion(std::span<const Digest> leaves, uint64_t index) {
  CORDON_CHECK(index < leaves.size(), "the leaf is in the tree");
  Proof proof;
  while (leaves.size() > 1) proof.push_back(Descend(leaves, index));
  std::ranges::reverse(proof);
  return proof;
}

bool ProvesInclusion(const Proof& proof, const Digest& leaf, uint64_t index, const TreeHead& tree) {
  return index < tree.size && RootFromPath(proof, leaf, index, tree.size) == tree.root;
}

Proof ProveConsistency(std::span<const Digest> leaves, uint64_t earlier_size) {
  CORDON_CHECK(earlier_size > 0 && earlier_size <= leaves.size(), "the earlier tree is a part");
  Proof proof;
  uint64_t last = earlier_size - 1;
  while (last + 1 != leaves.size()) proof.push_back(Descend(leaves, last));
  if (leaves.size() != earlier_size) proof.push_back(RootOf(leaves));
  std::ranges::reverse(proof);
  return proof;
}

bool ProvesConsistency(const Proof& proof, const TreeHead& earlier, const TreeHead& later) {
  if (earlier.size == 0 || earlier.size > later.size) return false;
  const std::optional<Roots> roots = RootsFromPath(proof, earlier.size, later.size, &earlier.root);
  return roots && roots->earlier == earlier.root && roots->later == later.root;
}

}  // namespace cordon::audit
