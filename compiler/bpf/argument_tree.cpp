#include "compiler/bpf/argument_tree.h"

#include <linux/filter.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <ranges>
#include <set>

#include "compiler/bpf/value_tree.h"

namespace cordon {
namespace {

using Id = DecisionGraph::Id;
using Kind = Formulas::Kind;

// If building a diagram takes far more steps than its conditions have spans, it is too large to
// use.
constexpr size_t kStepsPerSpan = 64;
// Building a diagram recurses once for each field.
constexpr size_t kMaxFields = 512;
// No program that fits the kernel tells more intervals apart.
constexpr size_t kMaxEdges = 3 * BPF_MAXINSNS;

struct FieldUse {
  size_t arrival = 0;  // How many fields were met before it.
  size_t sets = 0;
  bool only_jset = true;
};

void CountUses(const Formulas& formulas, Formulas::Id id, std::map<Field, FieldUse>& uses) {
  const Formulas::Formula& formula = formulas[id];
  for (const Formulas::Id part : formula.parts) CountUses(formulas, part, uses);
  if (formula.kind != Kind::kSet) return;
  FieldUse& use = uses.try_emplace(formula.field, FieldUse{uses.size()}).first->second;
  ++use.sets;
  const uint64_t least = NextValue(formula.field, 1);
  use.only_jset &= formula.spans == std::vector<Formulas::Span>{{0, least}} ||
                   formula.spans == std::vector<Formulas::Span>{{least, kFieldEnd}};
}

// The fields of one word stay together, and those that need an `and` come last, widest first, so
// that one load serves them all.
std::set<std::vector<Field>> FieldOrders(const Formulas& formulas, std::span<const Case> cases) {
  std::map<Field, FieldUse> uses;
  for (const Case& line : cases) CountUses(formulas, line.when, uses);
  if (uses.size() > kMaxFields) return {};

  std::map<uint32_t, FieldUse> arguments;
  std::vector<Field> fields;
  for (const auto& [field, use] : uses) {
    FieldUse& argument = arguments.try_emplace(field.offset / 8, use).first->second;
    argument.arrival = std::min(argument.arrival, use.arrival);
    argument.sets = std::max(argument.sets, use.sets);
    fields.push_back(field);
  }

  std::set<std::vector<Field>> orders;
  const auto add = [&](auto rank) {
    std::ranges::sort(fields, {}, [&](const Field& field) {
      const bool needs_and = field.mask != ~0U && !uses[field].only_jset;
      return std::tuple(rank(arguments[field.offset / 8]), ~field.offset, needs_and,
                        -std::popcount(field.mask), field.mask);
    });
    orders.insert(fields);
  };
  add([](const FieldUse& use) { return use.arrival; });
  add([](const FieldUse& use) { return ~use.arrival; });
  add([](const FieldUse& use) { return std::pair(~use.sets, use.arrival); });
  return orders;
}

size_t CountSpans(const Formulas& formulas, Formulas::Id id) {
  size_t spans = formulas[id].spans.size();
  for (const Formulas::Id part : formulas[id].parts) spans += CountSpans(formulas, part);
  return spans;
}

// Turns each node of an interval diagram into a tree of tests.
class DiagramLowering {
 public:
  DiagramLowering(DecisionGraph& graph, const IntervalDiagrams& diagrams, TreeCosts costs)
      : graph_(graph), diagrams_(diagrams), costs_(costs) {}

  // Empty if the result could not fit in a filter.
  std::optional<Id> Lower(IntervalDiagrams::Id id) {
    const IntervalDiagrams::Node& node = diagrams_[id];
    if (node.edges.empty()) return node.outcome;
    if (const auto known = lowered_.find(id); known != lowered_.end()) return known->second;
    edges_ += node.edges.size();
    if (edges_ > kMaxEdges) return std::nullopt;

    const Field field = diagrams_.FieldOf(id);
    std::vector<ValueBranch> branches;
    for (size_t i = 0; i < node.edges.size(); ++i) {
      auto [first, child] = node.edges[i];
      const uint64_t end = i + 1 < node.edges.size() ? node.edges[i + 1].first : kFieldEnd;
      if (NextValue(field, uint64_t{first} + 1) == end) child = Knowing(field, first, child);
      const std::optional<Id> target = Lower(child);
      if (!target) return std::nullopt;
      if (branches.empty() || branches.back().target != *target) {
        branches.push_back({first, *target});
      }
    }
    return lowered_[id] = BuildValueTree(graph_, field, branches, costs_);
  }

 private:
  // Skips the tests that the value of a wider field has already answered.
  IntervalDiagrams::Id Knowing(Field field, uint32_t value, IntervalDiagrams::Id id) const {
    while (!diagrams_[id].edges.empty() &&
           SetupBetween(field, diagrams_.FieldOf(id)) != Setup::kLoad) {
      id = diagrams_.ChildAt(id, value & diagrams_.FieldOf(id).mask);
    }
    return id;
  }

  DecisionGraph& graph_;
  const IntervalDiagrams& diagrams_;
  TreeCosts costs_;
  std::map<IntervalDiagrams::Id, Id> lowered_;
  size_t edges_ = 0;
};

// About the number of instructions, with those on the longest path counted twice.
size_t GraphCost(const DecisionGraph& graph, Id root) {
  std::set<Id> loading{root};
  const std::vector<Id> nodes = graph.PostOrder(root);
  for (const Id id : nodes) {
    if (graph.IsReturn(id)) continue;
    for (const Id next : {graph[id].if_true, graph[id].if_false}) {
      if (!graph.IsReturn(next) && graph[next].field != graph[id].field) loading.insert(next);
    }
  }
  return nodes.size() + loading.size() + graph.Depth(root);
}

}  // namespace

Id ArgumentTrees::InSequence(Formulas::Id id, Id then, Id otherwise) {
  const Formulas::Formula& formula = formulas_[id];
  if (formula.kind == Kind::kSet) {
    std::vector<ValueBranch> branches;
    if (formula.spans.front().begin > 0) branches.push_back({0, otherwise});
    for (const Formulas::Span& span : formula.spans) {
      branches.push_back({static_cast<uint32_t>(span.begin), then});
      if (span.end < kFieldEnd) branches.push_back({static_cast<uint32_t>(span.end), otherwise});
    }
    return BuildValueTree(graph_, formula.field, branches, costs_);
  }
  const bool all = formula.kind == Kind::kAll;
  Id rest = all ? then : otherwise;
  for (const Formulas::Id part : formula.parts | std::views::reverse) {
    rest = all ? InSequence(part, rest, otherwise) : InSequence(part, then, rest);
  }
  return rest;
}

Id ArgumentTrees::Cheapest(std::span<const Case> cases, Id otherwise) {
  Id best = otherwise;
  for (const Case& line : cases | std::views::reverse) {
    best = InSequence(line.when, line.then, best);
  }
  if (cases.size() == 1 && formulas_[cases.front().when].kind == Kind::kSet) return best;

  size_t spans = 0;
  for (const Case& line : cases) spans += CountSpans(formulas_, line.when);
  size_t best_cost = GraphCost(graph_, best);
  for (const std::vector<Field>& order : FieldOrders(formulas_, cases)) {
    IntervalDiagrams diagrams(formulas_, order, std::min(steps_left_, kStepsPerSpan * spans));
    const IntervalDiagrams::Id root = diagrams.Build(cases, otherwise);
    steps_left_ -= std::min(steps_left_, diagrams.steps());
    if (diagrams.exhausted()) continue;
    const std::optional<Id> tree = DiagramLowering(graph_, diagrams, costs_).Lower(root);
    if (!tree) continue;
    if (const size_t cost = GraphCost(graph_, *tree); cost <= best_cost) {
      best = *tree;
      best_cost = cost;
    }
  }
  return best;
}

Id ArgumentTrees::Build(const std::vector<Case>& cases) {
  if (cases.size() == 1) return cases.front().then;
  const auto [entry, is_new] = built_.try_emplace(cases);
  if (is_new) entry->second = Cheapest(std::span(cases).first(cases.size() - 1), cases.back().then);
  return entry->second;
}

}  // namespace cordon
