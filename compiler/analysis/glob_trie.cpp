// Names are found by a subset construction over a second trie, of bytes.
#include "compiler/analysis/glob_trie.h"

#include <algorithm>
#include <deque>
#include <set>

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

using NodeId = GlobTrie::NodeId;
using State = GlobTrie::State;

void SortUnique(auto& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

// Each byte that a name may hold, the most readable first.
const std::string& Alphabet() {
  static const std::string alphabet = [] {
    std::string bytes = "xyzabcdefghijklmnopqrstuvw0123456789";
    for (const bool printable : {true, false}) {
      for (int byte = 1; byte < 256; ++byte) {
        const auto c = static_cast<char>(byte);
        if (c != '/' && llvm::isPrint(c) == printable && bytes.find(c) == std::string::npos) {
          bytes += c;
        }
      }
    }
    return bytes;
  }();
  return alphabet;
}

class ByteTrie {
 public:
  // `settled` has the format that GlobTrie::SettledKinds returns.
  void AddWildcard(const NameGlob& glob, NodeId reached, uint64_t settled) {
    NodeId at = 0;
    for (const char16_t symbol : glob.symbols) {
      if (symbol < NameGlob::kFirstSet) {
        at = Child(at, symbol);
        continue;
      }
      const std::bitset<256>& set = glob.sets[symbol - NameGlob::kFirstSet];
      const size_t index = std::ranges::find(sets_, set) - sets_.begin();
      if (index == sets_.size()) sets_.push_back(set);
      at = Child(at, NameGlob::kFirstSet + index);
    }
    Node& end = nodes_[at];
    end.is_settled = (end.reached.empty() || end.is_settled) && settled != 0;
    end.settled.push_back(settled);
    end.reached.push_back(reached);
  }

  void AddLiteral(std::string_view name) {
    NodeId at = 0;
    for (const char c : name) at = Child(at, static_cast<uint8_t>(c));
    nodes_[at].is_literal = true;
  }

  std::optional<std::vector<GlobTrie::Name>> Names(StepBudget& budget) const {
    std::vector<GlobTrie::Name> names;
    std::set<std::vector<NodeId>> named;
    std::set<std::vector<uint64_t>> seen;
    std::deque<std::pair<State, std::string>> todo = {{Closed({0}), ""}};
    for (; !todo.empty(); todo.pop_front()) {
      const auto& [state, text] = todo.front();
      for (const char c : Bytes(state)) {
        if (!budget.Spend(state.size() + 1)) return std::nullopt;
        State next = Step(state, static_cast<uint8_t>(c));
        GlobTrie::Name name{text + c};
        bool is_literal = false;
        for (const NodeId id : next) {
          is_literal = is_literal || nodes_[id].is_literal;
          name.reached.insert(name.reached.end(), nodes_[id].reached.begin(),
                              nodes_[id].reached.end());
        }
        if (is_literal || named.insert(name.reached).second) names.push_back(std::move(name));
        if (seen.insert(Key(next)).second) todo.emplace_back(std::move(next), text + c);
      }
    }
    return names;
  }

 private:
  struct Node {
    std::map<uint32_t, NodeId> children;  // By symbol.
    std::vector<NodeId> reached;
    std::vector<uint64_t> settled;
    bool is_settled = false;
    bool loops = false;
    bool is_literal = false;
  };

  NodeId Child(NodeId parent, uint32_t symbol) {
    const auto [entry, added] = nodes_[parent].children.try_emplace(symbol, nodes_.size());
    const NodeId child = entry->second;
    if (added) nodes_.push_back({.loops = symbol == NameGlob::kStar});
    return child;
  }

  State Closed(State state) const {
    for (size_t i = 0; i < state.size(); ++i) {
      const auto& children = nodes_[state[i]].children;
      if (const auto star = children.find(NameGlob::kStar); star != children.end()) {
        state.push_back(star->second);
      }
    }
    SortUnique(state);
    return state;
  }

  State Step(const State& state, uint8_t byte) const {
    State next;
    for (const NodeId id : state) {
      const auto& children = nodes_[id].children;
      if (nodes_[id].loops) next.push_back(id);
      if (const auto exact = children.find(byte); exact != children.end()) {
        next.push_back(exact->second);
      }
      for (auto set = children.lower_bound(NameGlob::kFirstSet); set != children.end(); ++set) {
        if (sets_[set->first - NameGlob::kFirstSet].test(byte)) next.push_back(set->second);
      }
    }
    return Closed(std::move(next));
  }

  // One byte for each distinct transition.
  std::string Bytes(const State& state) const {
    std::bitset<256> named;
    std::vector<const std::bitset<256>*> sets;
    for (const NodeId id : state) {
      for (const auto& [symbol, child] : nodes_[id].children) {
        if (symbol < NameGlob::kStar) named.set(symbol);
        if (symbol > NameGlob::kStar) sets.push_back(&sets_[symbol - NameGlob::kFirstSet]);
      }
    }
    SortUnique(sets);
    // Only a request's segment can hold a slash, as "%2f".
    std::string bytes = named.test('/') ? "/" : "";
    std::bitset<256> left = ~named;
    left.reset(0).reset('/');
    size_t wanted = named.count() - bytes.size();
    for (const char c : Alphabet()) {
      const auto byte = static_cast<uint8_t>(c);
      if (named.test(byte)) {
        bytes += c;
        --wanted;
      } else if (left.test(byte)) {
        bytes += c;
        std::bitset<256> alike = left;
        for (const std::bitset<256>* set : sets) alike &= set->test(byte) ? *set : ~*set;
        left &= ~alike;
      } else {
        continue;
      }
      if (wanted == 0 && left.none()) break;
    }
    return bytes;
  }

  std::vector<uint64_t> Key(const State& state) const {
    std::vector<uint64_t> key;
    for (const NodeId id : state) {
      const Node& node = nodes_[id];
      if (node.loops && node.children.empty() && node.is_settled) {
        key.insert(key.end(), node.settled.begin(), node.settled.end());
      } else {
        key.push_back(id);
      }
    }
    SortUnique(key);
    return key;
  }

  std::vector<Node> nodes_ = {{}};
  std::vector<std::bitset<256>> sets_;
};

}  // namespace

NodeId GlobTrie::AddRoot() {
  nodes_.emplace_back();
  return nodes_.size() - 1;
}

NodeId GlobTrie::Child(NodeId parent, const NameGlob& name) {
  Node& node = nodes_[parent];
  if (name.IsAnyDepth() && node.loops) return parent;
  const std::optional<std::string> literal = name.Literal();
  NodeId* slot = &node.any_depth;
  if (!name.IsAnyDepth()) {
    slot = literal ? &node.literals.try_emplace(*literal, kNone).first->second
                   : &node.wildcards.try_emplace(name.text, kNone).first->second;
  }
  if (*slot != kNone) return *slot;
  *slot = nodes_.size();
  nodes_.push_back({parent, literal ? NameGlob() : name, name.IsAnyDepth()});
  return nodes_.size() - 1;
}

void GlobTrie::Add(NodeId root, const PathGlob& glob, uint32_t label, uint32_t kind) {
  NodeId at = root;
  for (const NameGlob& name : glob) at = Child(at, name);
  nodes_[at].labels.push_back(label);
  nodes_[at].kinds |= kind;
}

State GlobTrie::Closed(State state) const {
  for (size_t i = 0; i < state.size(); ++i) {
    if (nodes_[state[i]].any_depth != kNone) state.push_back(nodes_[state[i]].any_depth);
  }
  SortUnique(state);
  return state;
}

State GlobTrie::Start(NodeId root) const { return Closed({root}); }

State GlobTrie::Step(const State& state, const Name& name) const {
  State next;
  for (const NodeId id : state) {
    const Node& node = nodes_[id];
    if (node.loops) next.push_back(id);
    if (const auto exact = node.literals.find(name.text); exact != node.literals.end()) {
      next.push_back(exact->second);
    }
  }
  for (const NodeId id : name.reached) {
    if (std::ranges::binary_search(state, nodes_[id].parent)) next.push_back(id);
  }
  return Closed(std::move(next));
}

GlobTrie::Name GlobTrie::NameFor(const State& state, std::string_view text) const {
  Name name{std::string(text)};
  for (const NodeId id : state) {
    for (const auto& [written, child] : nodes_[id].wildcards) {
      if (nodes_[child].wildcard.Matches(text)) name.reached.push_back(child);
    }
  }
  return name;
}

std::vector<uint32_t> GlobTrie::Labels(const State& state) const {
  std::vector<uint32_t> labels;
  for (const NodeId id : state) {
    labels.insert(labels.end(), nodes_[id].labels.begin(), nodes_[id].labels.end());
  }
  std::ranges::sort(labels);
  return labels;
}

State GlobTrie::Key(const State& state) const {
  State key;
  uint32_t settled = 0;
  for (const NodeId id : state) {
    const Node& node = nodes_[id];
    if (!node.IsLeaf() || (node.loops && node.kinds == 0)) {
      key.push_back(id);
    } else if (node.loops) {
      settled |= node.kinds;
    }
  }
  key.push_back(settled);
  return key;
}

// If reaching this node only means that certain kinds match, returns those kinds, and otherwise 0.
// The low half has the kinds that match exactly here, and the high half those that match everything
// beneath.
uint32_t GlobTrie::SettledKinds(NodeId id) const {
  const Node& node = nodes_[id];
  if (!node.literals.empty() || !node.wildcards.empty()) return 0;
  if (node.any_depth == kNone) return node.kinds;
  const Node& beneath = nodes_[node.any_depth];
  return beneath.IsLeaf() && beneath.kinds != 0 ? node.kinds | beneath.kinds << 16 : 0;
}

const std::vector<GlobTrie::Name>* GlobTrie::Names(const State& nodes,
                                                   std::vector<std::string_view> literals,
                                                   StepBudget& budget) {
  State wildcards;
  for (const NodeId id : nodes) {
    for (const auto& [text, child] : nodes_[id].literals) literals.emplace_back(text);
    for (const auto& [text, child] : nodes_[id].wildcards) wildcards.push_back(child);
  }
  if (!budget.Spend(1 + wildcards.size() + literals.size())) return nullptr;
  literals.insert(literals.end(), {".", ".."});
  SortUnique(literals);
  auto key = std::pair(wildcards, llvm::join(literals, llvm::StringRef("\0", 1)));
  if (const auto known = names_.find(key); known != names_.end()) return &known->second;

  std::optional<std::vector<Name>> names = std::vector<Name>();
  if (!wildcards.empty()) {
    ByteTrie bytes;
    for (const NodeId id : wildcards) {
      // Under another parent the same kinds may mean something else.
      const uint64_t settled = SettledKinds(id);
      bytes.AddWildcard(nodes_[id].wildcard, id,
                        settled == 0 ? 0 : (uint64_t{nodes_[id].parent} + 1) << 32 | settled);
    }
    for (const std::string_view literal : literals) bytes.AddLiteral(literal);
    names = bytes.Names(budget);
    if (!names) return nullptr;
  } else {
    std::string other = "x";
    while (std::ranges::binary_search(literals, std::string_view(other))) other += 'x';
    names->push_back({other});
    for (const std::string_view literal : literals) names->push_back({std::string(literal)});
  }
  std::erase_if(*names, [](const Name& name) {
    return name.text.empty() || name.text == "." || name.text == "..";
  });
  return &names_.emplace(std::move(key), std::move(*names)).first->second;
}

}  // namespace cordon
