// Decision diagrams whose nodes cut one field into intervals. Under a fixed order of fields each
// field is looked at once on any path, however many rules mention it.
//
// They can grow exponentially, so the work is bounded: after exhausted(), results mean nothing.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "compiler/bpf/formula.h"

namespace cordon {

// One line of a list in which the first formula that holds decides.
struct Case {
  Formulas::Id when;
  DecisionGraph::Id then;

  auto operator<=>(const Case&) const = default;
};

class IntervalDiagrams {
 public:
  using Id = uint32_t;

  struct Edge {
    uint32_t first;  // It covers the values up to the next edge's.
    Id child;

    auto operator<=>(const Edge&) const = default;
  };
  struct Node {
    uint32_t level;             // The field's place in the order.
    std::vector<Edge> edges;    // None in a leaf.
    DecisionGraph::Id outcome;  // Only in a leaf.

    auto operator<=>(const Node&) const = default;
  };

  // `order` holds each field that the formulas to be used mention.
  IntervalDiagrams(const Formulas& formulas, std::vector<Field> order, size_t max_steps);

  Id Build(std::span<const Case> cases, DecisionGraph::Id otherwise);

  bool exhausted() const { return steps_ > max_steps_; }
  size_t steps() const { return steps_; }
  const Node& operator[](Id id) const { return *nodes_[id]; }
  Field FieldOf(Id id) const { return order_[nodes_[id]->level]; }
  Id ChildAt(Id id, uint32_t value) const;

 private:
  struct Partial {
    Id covered;
    Id outcome;  // Where `covered` holds.
  };

  Id Intern(Node node);
  Id Leaf(DecisionGraph::Id outcome);
  Id If(Id condition, Id then, Id otherwise);
  Id FromFormula(Formulas::Id id);
  Id FromParts(Formulas::Kind kind, std::span<const Formulas::Id> parts);
  Partial FromCases(std::span<const Case> cases);

  const Formulas& formulas_;
  std::vector<Field> order_;
  std::map<Field, uint32_t> levels_;
  std::map<Node, Id> ids_;
  std::vector<const Node*> nodes_;
  std::map<std::array<Id, 3>, Id> computed_;
  std::map<Formulas::Id, Id> translated_;
  size_t steps_ = 0;
  size_t max_steps_;
};

}  // namespace cordon
