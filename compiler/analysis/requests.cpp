#include "compiler/analysis/requests.h"

#include <algorithm>
#include <deque>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/glob_trie.h"

namespace cordon {
namespace {

using llvm::StringRef;
using Reading = RequestPattern::Reading;

// Only `*` is a wildcard, and "%41" is the byte that it stands for.
NameGlob SegmentGlob(StringRef text) {
  NameGlob glob{text.str()};
  while (!text.empty()) {
    uint8_t byte = 0;
    if (text.size() >= 3 && text[0] == '%' && llvm::tryGetHexFromNibbles(text[1], text[2], byte)) {
      glob.symbols += byte;
      text = text.drop_front(3);
      continue;
    }
    const bool literal = text.size() > 1 && text.consume_front("\\");
    glob.symbols += text[0] == '*' && !literal ? NameGlob::kStar : static_cast<uint8_t>(text[0]);
    text = text.drop_front();
  }
  return glob;
}

// A lenient server may read a wildcard's text as several segments, or drop the rest of a segment.
void AddLenient(NameGlob segment, PathGlob& glob) {
  const size_t cut = segment.symbols.find_first_of(u"\u0100/\\;");
  if (cut == std::u16string::npos) {
    if (!segment.symbols.empty()) glob.push_back(std::move(segment));
    return;
  }
  if (cut > 0) {
    const std::string start(segment.symbols.begin(), segment.symbols.begin() + cut);
    glob.push_back(*NameGlob::Parse(EscapeGlob(start) + "*"));
  }
  glob.push_back(SegmentGlob("**"));
}

PathGlob RequestGlob(const RequestPattern& pattern) {
  PathGlob glob;
  StringRef path = pattern.line->path;
  path.consume_front("/");
  for (const StringRef text : llvm::split(path, '/')) {
    if (pattern.reading != Reading::kAsWritten && text.contains("${")) {
      glob.push_back(SegmentGlob("**"));
    } else if (pattern.reading == Reading::kLenient) {
      AddLenient(SegmentGlob(text), glob);
    } else {
      glob.push_back(SegmentGlob(text));
    }
  }
  if (glob.empty()) glob.push_back(SegmentGlob(""));
  return glob;
}

std::string Encoded(std::string_view segment) {
  std::string text;
  for (const char c : segment) {
    if (llvm::isAlnum(c) || StringRef("-._~@:,=+${}").contains(c)) {
      text += c;
    } else {
      text += "%" + llvm::toHex(StringRef(&c, 1));
    }
  }
  return text;
}

}  // namespace

bool ForEachRequestPath(std::span<const RequestPattern> patterns, StepBudget& budget,
                        llvm::function_ref<void(const RequestMatch&)> visit) {
  GlobTrie trie;
  const GlobTrie::NodeId root = trie.AddRoot();
  for (uint32_t i = 0; i < patterns.size(); ++i) {
    trie.Add(root, RequestGlob(patterns[i]), i, patterns[i].group ? 1U << *patterns[i].group : 0);
  }
  std::set<GlobTrie::State> seen;
  std::deque<std::pair<GlobTrie::State, std::string>> todo;
  const auto arrive = [&](GlobTrie::State state, std::string path) {
    const std::vector<uint32_t> matched = trie.Labels(state);
    if (!path.empty() && !matched.empty()) visit({path, matched});
    const std::vector<uint32_t> with_slash = trie.Labels(trie.Step(state, trie.NameFor(state, "")));
    if (!with_slash.empty() && (path.empty() || with_slash != matched)) {
      visit({path + "/", with_slash, matched});
    }
    if (!state.empty() && seen.insert(trie.Key(state)).second) {
      todo.emplace_back(std::move(state), std::move(path));
    }
    return budget.Spend(1 + matched.size());
  };
  for (arrive(trie.Start(root), ""); !todo.empty(); todo.pop_front()) {
    const auto& [state, path] = todo.front();
    const auto* const names = trie.Names(state, {}, budget);
    if (names == nullptr || !budget.Spend(names->size() * state.size())) return false;
    for (const GlobTrie::Name& name : *names) {
      if (!arrive(trie.Step(state, name), path + "/" + Encoded(name.text))) return false;
    }
  }
  return true;
}

}  // namespace cordon
