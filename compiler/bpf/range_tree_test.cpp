#include "compiler/bpf/range_tree.h"

#include <random>

#include "support/testing/catch.h"

namespace cordon {
namespace {

using Ranges = std::vector<Range>;
constexpr TreeCosts kCosts{.instruction = 3, .max_chain = 8};

uint32_t CostOfOneTest(const Ranges& ranges) {
  uint32_t cost = kCosts.instruction;
  for (const Range& range : ranges) cost += range.weight;
  return cost;
}

// Tries every order of picking out the ranges that are not the background.
uint32_t LeastChainCost(const Ranges& ranges, DecisionGraph::Id background) {
  if (std::ranges::all_of(ranges, [&](const Range& r) { return r.target == background; })) return 0;
  uint32_t least = 1'000'000;
  for (auto at = ranges.begin(); at != ranges.end(); ++at) {
    if (!at->lone || at->target == background) continue;
    Ranges rest(ranges.begin(), at);
    rest.insert(rest.end(), at + 1, ranges.end());
    least = std::min(least, LeastChainCost(rest, background));
  }
  return least + CostOfOneTest(ranges);
}

// Tries every split and every background.
uint32_t LeastCost(const Ranges& ranges) {
  uint32_t least = LeastChainCost(ranges, ranges.front().target);
  for (auto at = ranges.begin() + 1; at != ranges.end(); ++at) {
    const uint32_t split = LeastCost({ranges.begin(), at}) + LeastCost({at, ranges.end()});
    least = std::min({least, CostOfOneTest(ranges) + split, LeastChainCost(ranges, at->target)});
  }
  return least;
}

TEST_CASE("no tree of splits and chains is cheaper than the one built") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    DecisionGraph graph;
    Ranges ranges;
    for (uint32_t i = 0; i < 7; ++i) {
      AppendRange(ranges, {i, random() % 4 != 0, graph.Return(random() % 4),
                           static_cast<uint32_t>(1U << random() % 6)});
    }
    const DecisionGraph::Id root = BuildRangeTree(graph, {}, ranges, kCosts);

    uint32_t cost = 0;
    for (const DecisionGraph::Id id : graph.PostOrder(root)) {
      if (!graph.IsReturn(id)) cost += kCosts.instruction;
    }
    for (const Range& range : ranges) {
      DecisionGraph::Id id = root;
      for (; !graph.IsReturn(id); cost += range.weight) {
        const DecisionGraph::Node& node = graph[id];
        const bool taken =
            node.op == DecisionGraph::Op::kEquals ? range.first == node.k : range.first >= node.k;
        id = taken ? node.if_true : node.if_false;
      }
      REQUIRE(id == range.target);
    }
    REQUIRE(cost == LeastCost(ranges));
  }
}

TEST_CASE("NextValue finds the next value that a masked field can hold") {
  for (uint32_t mask = 0; mask < 64; ++mask) {
    uint64_t next = kFieldEnd;
    for (uint32_t value = 70; value-- > 0;) {
      if ((value & ~mask) == 0) next = value;
      REQUIRE(NextValue({0, mask}, value) == next);
    }
  }
}

}  // namespace
}  // namespace cordon
