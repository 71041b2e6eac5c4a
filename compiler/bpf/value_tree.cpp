#include "compiler/bpf/value_tree.h"

#include <algorithm>
#include <bit>

namespace cordon {
namespace {

using Id = DecisionGraph::Id;

constexpr int kMaxFreeFlags = 8;
constexpr uint32_t kMaxDepthWeighed = 6;

// The flags that may be set in any combination, with no others, for the same target as 0.
uint32_t FreeFlags(Field field, std::span<const ValueBranch> branches) {
  const auto like_zero = [&](uint32_t value) {
    const auto after = std::ranges::upper_bound(branches, value, {}, &ValueBranch::first);
    return std::prev(after)->target == branches.front().target;
  };
  uint32_t flags = 0;
  for (uint32_t left = field.mask; left != 0 && std::popcount(flags) < kMaxFreeFlags;
       left &= left - 1) {
    const uint32_t flag = left & -left;
    bool fits = like_zero(flag);
    for (uint32_t others = flags; fits && others != 0; others = (others - 1) & flags) {
      fits = like_zero(flag | others);
    }
    if (fits) flags |= flag;
  }
  return flags;
}

bool HasOnly(uint32_t flags, Field field, uint64_t begin, uint64_t end) {
  for (uint64_t value = begin; value < end; value = NextValue(field, value + 1)) {
    if ((value & ~uint64_t{flags}) != 0) return false;
  }
  return true;
}

}  // namespace

Id BuildValueTree(DecisionGraph& graph, Field field, std::span<const ValueBranch> branches,
                  TreeCosts costs) {
  const uint32_t flags = FreeFlags(field, branches);
  std::vector<Range> all;
  std::vector<Range> beyond_flags;
  size_t covered = 0;
  for (size_t i = 0; i < branches.size(); ++i) {
    const auto [first, target] = branches[i];
    const uint64_t end = i + 1 < branches.size() ? branches[i + 1].first : kFieldEnd;
    // A value that has more tests ahead of it should get there sooner.
    const Range range{first, NextValue(field, uint64_t{first} + 1) == end, target,
                      1 + std::min(graph.Depth(target), kMaxDepthWeighed)};
    AppendRange(all, range);
    if (HasOnly(flags, field, first, end)) {
      ++covered;
    } else {
      AppendRange(beyond_flags, range);
    }
  }

  // The jset must replace two tests, or save the `and`. Among many values it would lengthen the way
  // to all of them for the sake of a few.
  const bool spares_mask = field.mask != ~0U && beyond_flags.size() == 1;
  const bool replaces_tests = covered >= 2 && 8 * covered >= all.size();
  if (beyond_flags.empty() || (!spares_mask && !replaces_tests)) {
    return BuildRangeTree(graph, field, all, costs);
  }
  return graph.Test(DecisionGraph::Op::kAnyBitSet, {field.offset}, field.mask & ~flags,
                    BuildRangeTree(graph, field, beyond_flags, costs), branches.front().target);
}

}  // namespace cordon
