// Compiles the conditions of one syscall into tests.
//
// Several shapes are tried and the cheapest is kept: an interval diagram, in which all rules share
// their tests, under a few orders of the fields; and the conditions one after another, which is
// never much larger than they are.
#pragma once

#include <map>
#include <vector>

#include "compiler/bpf/interval_diagram.h"
#include "compiler/bpf/range_tree.h"

namespace cordon {

class ArgumentTrees {
 public:
  ArgumentTrees(DecisionGraph& graph, const Formulas& formulas, TreeCosts costs)
      : graph_(graph), formulas_(formulas), costs_(costs) {}

  // The last case must always hold.
  DecisionGraph::Id Build(const std::vector<Case>& cases);

 private:
  DecisionGraph::Id Cheapest(std::span<const Case> cases, DecisionGraph::Id otherwise);
  DecisionGraph::Id InSequence(Formulas::Id id, DecisionGraph::Id then,
                               DecisionGraph::Id otherwise);

  DecisionGraph& graph_;
  const Formulas& formulas_;
  TreeCosts costs_;
  std::map<std::vector<Case>, DecisionGraph::Id> built_;
  size_t steps_left_ = 750'000;  // The budget for all the diagrams of one filter.
};

}  // namespace cordon
