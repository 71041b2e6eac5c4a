#include "compiler/bpf/range_tree.h"

#include <algorithm>
#include <limits>
#include <optional>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

namespace cordon {
namespace {

using Id = DecisionGraph::Id;
using Op = DecisionGraph::Op;
using Cost = int32_t;

// The search is cubic in this.
constexpr size_t kMaxExactRanges = 128;

struct Chain {
  Id background = 0;
  llvm::SmallVector<const Range*, 8> picked;  // The heaviest first.
  Cost cost = 0;
};

std::optional<Chain> ChainOver(std::span<const Range> ranges, Id background, TreeCosts costs) {
  Chain chain{background};
  Cost passing = 0;
  for (const Range& range : ranges) {
    if (range.target == background) {
      passing += range.weight;
      continue;
    }
    if (!range.lone || chain.picked.size() == costs.max_chain) return std::nullopt;
    const auto lighter = std::ranges::find_if(
        chain.picked, [&](const Range* other) { return other->weight < range.weight; });
    chain.picked.insert(lighter, &range);
  }
  Cost tests = 0;
  for (const Range* range : chain.picked) chain.cost += ++tests * range->weight;
  chain.cost += tests * (passing + costs.instruction);
  return chain;
}

// A range of several values has to be the background. Without one, any target can be.
std::optional<Chain> BestChain(std::span<const Range> ranges, TreeCosts costs) {
  if (const auto wide = std::ranges::find(ranges, false, &Range::lone); wide != ranges.end()) {
    return ChainOver(ranges, wide->target, costs);
  }
  std::optional<Chain> best;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (std::ranges::count(ranges.first(i), ranges[i].target, &Range::target) != 0) continue;
    std::optional<Chain> chain = ChainOver(ranges, ranges[i].target, costs);
    if (chain && (!best || chain->cost < best->cost)) best = std::move(chain);
  }
  return best;
}

class ExactSearch {
 public:
  ExactSearch(std::span<const Range> ranges, TreeCosts costs)
      : ranges_(ranges), costs_(costs), table_(ranges.size() * ranges.size()) {
    for (size_t first = ranges.size(); first-- > 0;) FillRow(first);
  }

  Id Build(DecisionGraph& graph, Field field, size_t first, size_t last) const {
    if (first == last) return ranges_[first].target;
    const Cost best = Row(first)[last];
    Cost here = costs_.instruction;
    for (const Range& range : Slice(first, last)) here += range.weight;
    for (size_t split = first + 1; split <= last; ++split) {
      if (here + Row(first)[split - 1] + Row(last)[split] != best) continue;
      const Id below = Build(graph, field, first, split - 1);
      const Id above = Build(graph, field, split, last);
      return graph.Test(Op::kAtLeast, field, ranges_[split].first, above, below);
    }
    const Chain chain = *BestChain(Slice(first, last), costs_);
    Id rest = chain.background;
    for (const Range* range : llvm::reverse(chain.picked)) {
      rest = graph.Test(Op::kEquals, field, range->first, range->target, rest);
    }
    return rest;
  }

 private:
  std::span<const Range> Slice(size_t first, size_t last) const {
    return ranges_.subspan(first, last - first + 1);
  }

  // Row(a)[b] and Row(b)[a] both hold the cost of the ranges from a to b, so that the innermost
  // loop reads memory in order.
  const Cost* Row(size_t index) const { return table_.data() + index * ranges_.size(); }

  void FillRow(size_t first) {
    Cost here = costs_.instruction + ranges_[first].weight;
    bool chainable = true;
    for (size_t last = first + 1; last < ranges_.size(); ++last) {
      here += ranges_[last].weight;
      const Cost* below = Row(first);
      const Cost* above = Row(last);
      Cost best = std::numeric_limits<Cost>::max();
      for (size_t split = first + 1; split <= last; ++split) {
        const Cost cost = below[split - 1] + above[split];
        best = cost < best ? cost : best;
      }
      best += here;
      if (chainable) {
        const std::optional<Chain> chain = BestChain(Slice(first, last), costs_);
        chainable = chain.has_value();
        if (chain) best = std::min(best, chain->cost);
      }
      table_[first * ranges_.size() + last] = table_[last * ranges_.size() + first] = best;
    }
  }

  std::span<const Range> ranges_;
  TreeCosts costs_;
  std::vector<Cost> table_;
};

size_t WeightedMedian(std::span<const Range> ranges) {
  uint64_t total = 0;
  for (const Range& range : ranges) total += range.weight;
  size_t split = 1;
  for (uint64_t below = ranges[0].weight; split + 1 < ranges.size(); ++split) {
    if (2 * below + ranges[split].weight >= total) break;
    below += ranges[split].weight;
  }
  return split;
}

}  // namespace

void AppendRange(std::vector<Range>& ranges, const Range& range) {
  if (ranges.empty() || ranges.back().target != range.target) return ranges.push_back(range);
  ranges.back().lone = false;
  ranges.back().weight += range.weight;
}

Id BuildRangeTree(DecisionGraph& graph, Field field, std::span<const Range> ranges,
                  TreeCosts costs) {
  if (ranges.size() <= kMaxExactRanges) {
    return ExactSearch(ranges, costs).Build(graph, field, 0, ranges.size() - 1);
  }
  const size_t split = WeightedMedian(ranges);
  const Id below = BuildRangeTree(graph, field, ranges.first(split), costs);
  const Id above = BuildRangeTree(graph, field, ranges.subspan(split), costs);
  return graph.Test(Op::kAtLeast, field, ranges[split].first, above, below);
}

}  // namespace cordon
