#include "compiler/bpf/decision_graph.h"

#include <algorithm>
#include <bit>

#include <llvm/ADT/DenseSet.h>

namespace cordon {

uint64_t NextValue(Field field, uint64_t value) {
  if (value > field.mask) return kFieldEnd;
  const uint64_t outside = ~uint64_t{field.mask};
  if ((value & outside) == 0) return value;
  // Carry out of the highest bit that the field cannot hold, into the next one that it can.
  return ((value | outside | (std::bit_floor(value & outside) - 1)) + 1) & field.mask;
}

Setup SetupBetween(Field held, Field wanted) {
  if (held.offset != wanted.offset || (wanted.mask & ~held.mask) != 0) return Setup::kLoad;
  return held.mask == wanted.mask ? Setup::kNone : Setup::kMask;
}

DecisionGraph::Id DecisionGraph::Intern(const Node& node, uint32_t depth) {
  const auto [entry, is_new] = ids_.try_emplace(node, nodes_.size());
  if (is_new) {
    nodes_.push_back(node);
    depths_.push_back(depth);
  }
  return entry->second;
}

DecisionGraph::Id DecisionGraph::Return(uint32_t value) { return Intern({Op::kReturn, value}, 0); }

DecisionGraph::Id DecisionGraph::Test(Op op, Field field, uint32_t k, Id if_true, Id if_false) {
  if (if_true == if_false) return if_true;
  return Intern({op, k, field, if_true, if_false},
                1 + std::max(DepthFrom(field, if_true), DepthFrom(field, if_false)));
}

uint32_t DecisionGraph::Depth(Id id) const {
  if (IsReturn(id)) return 0;
  return depths_[id] + (nodes_[id].field.mask == ~0U ? 1 : 2);
}

uint32_t DecisionGraph::DepthFrom(Field held, Id id) const {
  if (IsReturn(id)) return 0;
  const Setup setup = SetupBetween(held, nodes_[id].field);
  if (setup == Setup::kLoad) return Depth(id);
  return depths_[id] + (setup == Setup::kMask ? 1 : 0);
}

std::vector<DecisionGraph::Id> DecisionGraph::PostOrder(Id root) const {
  std::vector<Id> order;
  llvm::DenseSet<Id> seen{root};
  for (std::vector<Id> path{root}; !path.empty();) {
    const Node& node = nodes_[path.back()];
    if (node.op != Op::kReturn && seen.insert(node.if_true).second) {
      path.push_back(node.if_true);
    } else if (node.op != Op::kReturn && seen.insert(node.if_false).second) {
      path.push_back(node.if_false);
    } else {
      order.push_back(path.back());
      path.pop_back();
    }
  }
  return order;
}

}  // namespace cordon
