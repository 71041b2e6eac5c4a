// Builds the tests on one field of an argument: a search tree, preceded by a `jset` where that can
// replace several values.
#pragma once

#include <span>

#include "compiler/bpf/range_tree.h"

namespace cordon {

// The values from `first` up to the next branch's. The first branch starts at 0.
struct ValueBranch {
  uint32_t first;
  DecisionGraph::Id target;
};

DecisionGraph::Id BuildValueTree(DecisionGraph& graph, Field field,
                                 std::span<const ValueBranch> branches, TreeCosts costs);

}  // namespace cordon
