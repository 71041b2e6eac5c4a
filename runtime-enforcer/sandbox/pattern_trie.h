// The patterns of `hide` and `protect` as one automaton over a path's names. Patterns share their
// common starts, and wildcards are found by their literal ends, so a step costs about the same for
// ten patterns as for ten thousand.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "compiler/policy/glob.h"

namespace cordon::enforcer {

class PatternTrie {
 public:
  using NodeId = uint32_t;
  using State = llvm::SmallVector<NodeId, 8>;  // Sorted.

  struct Node {
    uint32_t group = 0;
    bool loops = false;         // It is a `**`.
    bool follows_name = false;  // The name that leads here has no wildcard.
    std::map<std::string, NodeId, std::less<>> literals;
    std::map<std::string, NodeId> wildcards;  // By their text.
    std::vector<uint32_t> ending;             // The patterns that end here.
    std::vector<uint32_t> going_on;           // Those that have more names.

    // Whether only a listing of the folder tells which names go on from here.
    bool NeedsListing() const { return loops || !wildcards.empty(); }
  };

  // Patterns of different groups share no node.
  void Add(const PathGlob& glob, uint32_t label, uint32_t group);

  const Node& operator[](NodeId id) const { return nodes_[id].node; }

  State Start() const;
  // `**` goes only into a real folder, and not through a link.
  State Step(const State& state, std::string_view name, bool is_real_folder) const;

 private:
  static constexpr NodeId kNone = ~0U;

  // Wildcards that have the same literal text at one end.
  struct EndIndex {
    std::set<size_t> lengths;
    std::map<std::string, std::vector<NodeId>, std::less<>> by_text;
  };
  struct Stored {
    Node node;
    NameGlob glob;  // That leads here.
    NodeId any_depth = kNone;
    EndIndex starts;
    EndIndex ends;
  };

  NodeId Child(NodeId parent, const NameGlob& name);
  void Reach(NodeId id, State& state) const;

  std::vector<Stored> nodes_;
  std::map<uint32_t, NodeId> roots_;
};

}  // namespace cordon::enforcer
