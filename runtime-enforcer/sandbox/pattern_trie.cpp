#include "runtime-enforcer/sandbox/pattern_trie.h"

#include <algorithm>

namespace cordon::enforcer {

void PatternTrie::Add(const PathGlob& glob, uint32_t label, uint32_t group) {
  const auto [root, is_new] = roots_.try_emplace(group, nodes_.size());
  if (is_new) nodes_.push_back({.node = {.group = group, .follows_name = true}});
  NodeId at = root->second;
  for (const NameGlob& name : glob) {
    nodes_[at].node.going_on.push_back(label);
    at = Child(at, name);
  }
  nodes_[at].node.ending.push_back(label);
}

PatternTrie::NodeId PatternTrie::Child(NodeId parent, const NameGlob& name) {
  Stored& from = nodes_[parent];
  const std::optional<std::string> literal = name.Literal();
  NodeId* edge = &from.any_depth;
  if (literal) {
    edge = &from.node.literals.try_emplace(*literal, kNone).first->second;
  } else if (!name.IsAnyDepth()) {
    edge = &from.node.wildcards.try_emplace(name.text, kNone).first->second;
  }
  if (*edge != kNone) return *edge;
  const NodeId id = *edge = static_cast<NodeId>(nodes_.size());
  if (!literal && !name.IsAnyDepth()) {
    const auto is_wild = [](char16_t symbol) { return symbol >= NameGlob::kStar; };
    const std::u16string& symbols = name.symbols;
    const std::string start(symbols.begin(), std::ranges::find_if(symbols, is_wild));
    const std::string end(std::find_if(symbols.rbegin(), symbols.rend(), is_wild).base(),
                          symbols.end());
    const bool by_start = start.size() > end.size();
    EndIndex& index = by_start ? from.starts : from.ends;
    index.lengths.insert((by_start ? start : end).size());
    index.by_text[by_start ? start : end].push_back(id);
  }
  Node node{
      .group = from.node.group, .loops = name.IsAnyDepth(), .follows_name = literal.has_value()};
  nodes_.push_back({.node = std::move(node), .glob = literal ? NameGlob() : name});
  return id;
}

void PatternTrie::Reach(NodeId id, State& state) const {
  for (; id != kNone; id = nodes_[id].any_depth) {
    const auto* const place = std::ranges::lower_bound(state, id);
    if (place == state.end() || *place != id)
      state.insert(state.begin() + (place - state.begin()), id);
  }
}

PatternTrie::State PatternTrie::Start() const {
  State state;
  for (const auto& [group, root] : roots_) Reach(root, state);
  return state;
}

PatternTrie::State PatternTrie::Step(const State& state, std::string_view name,
                                     bool is_real_folder) const {
  State next;
  for (const NodeId id : state) {
    const Stored& from = nodes_[id];
    if (from.node.loops && is_real_folder) Reach(id, next);
    if (const auto found = from.node.literals.find(name); found != from.node.literals.end())
      Reach(found->second, next);
    for (const EndIndex* const index : {&from.starts, &from.ends}) {
      for (const size_t length : index->lengths) {
        if (length > name.size()) break;
        const auto found = index->by_text.find(
            index == &from.starts ? name.substr(0, length) : name.substr(name.size() - length));
        if (found == index->by_text.end()) continue;
        for (const NodeId child : found->second) {
          if (nodes_[child].glob.Matches(name)) Reach(child, next);
        }
      }
    }
  }
  return next;
}

}  // namespace cordon::enforcer
