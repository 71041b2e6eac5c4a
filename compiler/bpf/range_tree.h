// Builds the cheapest search tree that sends each range of a field's values to its target.
//
// The trees considered split with `jge`, and may end in a short chain of `jeq` that picks lone
// values out of a common background. Dynamic programming finds the best of them, for up to 128
// ranges; more are first cut at their weighted median.
#pragma once

#include <span>

#include "compiler/bpf/decision_graph.h"

namespace cordon {

// The values from `first` up to the next range's.
struct Range {
  uint32_t first = 0;
  bool lone = false;  // Whether `first` is the only value of the range that can occur.
  DecisionGraph::Id target = 0;
  uint32_t weight = 1;  // What one more test on the way to this range costs.
};

struct TreeCosts {
  uint32_t instruction;  // What one more test in the program costs, in the unit of weights.
  uint32_t max_chain;
};

// Adds a range, or lengthens the last one if it has the same target.
void AppendRange(std::vector<Range>& ranges, const Range& range);

DecisionGraph::Id BuildRangeTree(DecisionGraph& graph, Field field, std::span<const Range> ranges,
                                 TreeCosts costs);

}  // namespace cordon
