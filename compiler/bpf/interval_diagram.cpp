#include "compiler/bpf/interval_diagram.h"

#include <algorithm>

namespace cordon {
namespace {

using Id = IntervalDiagrams::Id;

// Conditions are diagrams over the first two leaves.
constexpr Id kNo = 0;
constexpr Id kYes = 1;

constexpr uint32_t kLeafLevel = ~0U;

}  // namespace

IntervalDiagrams::IntervalDiagrams(const Formulas& formulas, std::vector<Field> order,
                                   size_t max_steps)
    : formulas_(formulas), order_(std::move(order)), max_steps_(max_steps) {
  for (uint32_t level = 0; level < order_.size(); ++level) levels_[order_[level]] = level;
  Leaf(kNo);
  Leaf(kYes);
}

Id IntervalDiagrams::Intern(Node node) {
  if (node.edges.size() == 1) return node.edges.front().child;
  const auto [entry, is_new] = ids_.try_emplace(std::move(node), nodes_.size());
  if (is_new) nodes_.push_back(&entry->first);
  return entry->second;
}

Id IntervalDiagrams::Leaf(DecisionGraph::Id outcome) { return Intern({kLeafLevel, {}, outcome}); }

Id IntervalDiagrams::ChildAt(Id id, uint32_t value) const {
  return std::prev(std::ranges::upper_bound(nodes_[id]->edges, value, {}, &Edge::first))->child;
}

Id IntervalDiagrams::If(Id condition, Id then, Id otherwise) {
  if (condition == kYes || then == otherwise) return then;
  if (condition == kNo) return otherwise;
  if (then == kYes && otherwise == kNo) return condition;
  if (exhausted()) return kNo;
  const std::array operands = {condition, then, otherwise};
  if (const auto known = computed_.find(operands); known != computed_.end()) return known->second;

  Node node{std::min({nodes_[condition]->level, nodes_[then]->level, nodes_[otherwise]->level})};
  std::array<size_t, 3> cursors{};
  std::array<Id, 3> children = operands;
  for (uint64_t first = 0; first < kFieldEnd; ++steps_) {
    uint64_t next = kFieldEnd;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Node& operand = *nodes_[operands[i]];
      if (operand.level != node.level || cursors[i] == operand.edges.size()) continue;
      if (operand.edges[cursors[i]].first == first) children[i] = operand.edges[cursors[i]++].child;
      if (cursors[i] < operand.edges.size()) {
        next = std::min<uint64_t>(next, operand.edges[cursors[i]].first);
      }
    }
    const Id child = If(children[0], children[1], children[2]);
    if (node.edges.empty() || node.edges.back().child != child) {
      node.edges.push_back({static_cast<uint32_t>(first), child});
    }
    first = next;
  }
  return computed_[operands] = Intern(std::move(node));
}

Id IntervalDiagrams::FromFormula(Formulas::Id id) {
  if (const auto known = translated_.find(id); known != translated_.end()) return known->second;
  const Formulas::Formula& formula = formulas_[id];
  if (formula.kind != Formulas::Kind::kSet) {
    return translated_[id] = FromParts(formula.kind, formula.parts);
  }
  Node node{levels_.at(formula.field)};
  if (formula.spans.front().begin > 0) node.edges.push_back({0, kNo});
  for (const Formulas::Span& span : formula.spans) {
    node.edges.push_back({static_cast<uint32_t>(span.begin), kYes});
    if (span.end < kFieldEnd) node.edges.push_back({static_cast<uint32_t>(span.end), kNo});
  }
  return translated_[id] = Intern(std::move(node));
}

// This and FromCases work by halves: adding one at a time to a wide node would be quadratic.
Id IntervalDiagrams::FromParts(Formulas::Kind kind, std::span<const Formulas::Id> parts) {
  const bool all = kind == Formulas::Kind::kAll;
  if (parts.empty() || exhausted()) return all ? kYes : kNo;
  if (parts.size() == 1) return FromFormula(parts.front());
  const Id left = FromParts(kind, parts.first(parts.size() / 2));
  const Id right = FromParts(kind, parts.subspan(parts.size() / 2));
  return all ? If(left, right, kNo) : If(left, kYes, right);
}

IntervalDiagrams::Partial IntervalDiagrams::FromCases(std::span<const Case> cases) {
  if (cases.empty()) return {kNo, kNo};
  if (cases.size() == 1) return {FromFormula(cases.front().when), Leaf(cases.front().then)};
  const Partial left = FromCases(cases.first(cases.size() / 2));
  const Partial right = FromCases(cases.subspan(cases.size() / 2));
  return {If(left.covered, kYes, right.covered), If(left.covered, left.outcome, right.outcome)};
}

Id IntervalDiagrams::Build(std::span<const Case> cases, DecisionGraph::Id otherwise) {
  const Partial all = FromCases(cases);
  return If(all.covered, all.outcome, Leaf(otherwise));
}

}  // namespace cordon
