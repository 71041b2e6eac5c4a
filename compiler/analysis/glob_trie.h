// Many path patterns as one automaton, which can name an example of each way in which they match.
// Patterns share common prefixes, so ten thousand of them seldom make a large state.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/analysis/rule_diagram.h"
#include "compiler/policy/glob.h"

namespace cordon {

class GlobTrie {
 public:
  using NodeId = uint32_t;
  using State = std::vector<NodeId>;  // Sorted.

  // A name that represents all names which the same wildcards and literals match.
  struct Name {
    std::string text;
    std::vector<NodeId> reached;  // The nodes reached by the wildcards that match it.
  };

  // Patterns under different roots are matched separately.
  NodeId AddRoot();

  // A search treats patterns of the same `kind` (one bit) as alike once nothing more can change
  // whether they match, which keeps it from trying each combination of them. With 0 it does not.
  void Add(NodeId root, const PathGlob& glob, uint32_t label, uint32_t kind);

  State Start(NodeId root) const;
  State Step(const State& state, const Name& name) const;
  Name NameFor(const State& state, std::string_view text) const;

  // The labels of the patterns that end in `state`.
  std::vector<uint32_t> Labels(const State& state) const;

  // Equal for states that match the same kinds from here on.
  State Key(const State& state) const;

  // Returns one name for each distinct transition from `nodes`, and each of `literals`. A name is
  // never empty, `.` or `..`. The result is null if the budget runs out.
  const std::vector<Name>* Names(const State& nodes, std::vector<std::string_view> literals,
                                 StepBudget& budget);

 private:
  static constexpr NodeId kNone = ~0U;

  struct Node {
    NodeId parent = kNone;
    NameGlob wildcard;   // The wildcard that leads here, if any.
    bool loops = false;  // It follows a `**`.
    NodeId any_depth = kNone;
    std::map<std::string, NodeId, std::less<>> literals;
    std::map<std::string, NodeId> wildcards;
    std::vector<uint32_t> labels;
    uint32_t kinds = 0;

    bool IsLeaf() const { return any_depth == kNone && literals.empty() && wildcards.empty(); }
  };

  NodeId Child(NodeId parent, const NameGlob& name);
  State Closed(State state) const;
  uint32_t SettledKinds(NodeId node) const;

  std::vector<Node> nodes_;
  // By the wildcards and the literals, which most states share with many others.
  std::map<std::pair<State, std::string>, std::vector<Name>> names_;
};

}  // namespace cordon
