// Matching keeps the set of prefixes that the pattern so far can match, so it never backtracks.
#include "compiler/policy/glob.h"

#include <algorithm>
#include <cstdint>

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

std::optional<std::bitset<256>> ParseSet(llvm::StringRef text) {
  const bool negated = text.consume_front("!") || text.consume_front("^");
  if (text.empty()) return std::nullopt;
  std::bitset<256> set;
  while (!text.empty()) {
    const bool is_range = text.size() >= 3 && text[1] == '-';
    const unsigned first = static_cast<uint8_t>(text[0]);
    const unsigned last = static_cast<uint8_t>(text[is_range ? 2 : 0]);
    if (first > last) return std::nullopt;
    for (unsigned byte = first; byte <= last; ++byte) set.set(byte);
    text = text.drop_front(is_range ? 3 : 1);
  }
  return negated ? ~set : set;
}

// Whether all of `pattern` matches each prefix of `text`.
template <typename Pattern, typename Text, typename IsStar, typename Accepts>
std::vector<bool> MatchedPrefixes(const Pattern& pattern, const Text& text, IsStar is_star,
                                  Accepts accepts) {
  std::vector<bool> matched(text.size() + 1);
  matched[0] = true;
  for (const auto& item : pattern) {
    const auto first = std::find(matched.begin(), matched.end(), true);
    if (first == matched.end()) break;
    if (is_star(item)) {
      std::fill(first, matched.end(), true);
      continue;
    }
    for (size_t end = text.size(); end > 0; --end) {
      matched[end] = matched[end - 1] && accepts(item, text[end - 1]);
    }
    matched[0] = false;
  }
  return matched;
}

}  // namespace

std::optional<NameGlob> NameGlob::Parse(std::string_view text) {
  constexpr size_t kMaxSets = 4096;
  NameGlob glob{std::string(text)};
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '*') {
      if (!glob.symbols.ends_with(kStar)) glob.symbols += kStar;
    } else if (text[at] == '?' || text[at] == '[') {
      std::optional<std::bitset<256>> set = ~std::bitset<256>();
      if (text[at] == '[') {
        const size_t end = text.find(']', at);
        if (end == std::string_view::npos) return std::nullopt;
        set = ParseSet(text.substr(at + 1, end - at - 1));
        at = end;
      }
      if (!set || glob.sets.size() == kMaxSets) return std::nullopt;
      glob.symbols += static_cast<char16_t>(kFirstSet + glob.sets.size());
      glob.sets.push_back(*set);
    } else {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      glob.symbols += static_cast<uint8_t>(text[at]);
    }
  }
  return glob;
}

std::optional<std::string> NameGlob::Literal() const {
  if (std::ranges::any_of(symbols, [](char16_t symbol) { return symbol >= kStar; })) {
    return std::nullopt;
  }
  return std::string(symbols.begin(), symbols.end());
}

bool NameGlob::Matches(std::string_view name) const {
  const auto accepts = [&](char16_t symbol, char c) {
    const auto byte = static_cast<uint8_t>(c);
    return symbol < kStar ? symbol == byte : sets[symbol - kFirstSet].test(byte);
  };
  // Most names fail at a literal end, as with "*.pem".
  if (!symbols.empty() && symbols.back() != kStar &&
      (name.empty() || !accepts(symbols.back(), name.back()))) {
    return false;
  }
  return MatchedPrefixes(
             symbols, name, [](char16_t symbol) { return symbol == kStar; }, accepts)
      .back();
}

std::optional<PathGlob> ParsePathGlob(std::string_view pattern) {
  PathGlob glob;
  for (const std::string_view text : PathNames(pattern)) {
    std::optional<NameGlob> name = NameGlob::Parse(text);
    if (!name) return std::nullopt;
    glob.push_back(std::move(*name));
  }
  return glob;
}

std::string EscapeGlob(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (llvm::StringRef("\\*?[]{}").contains(c)) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

std::string GlobLiteral(std::string_view glob) {
  std::string text = "\"";
  for (const char c : glob) {
    if (c == '"' || c == '$') text += '\\';
    text += c;
  }
  return text + '"';
}

std::vector<std::string_view> PathNames(std::string_view path) {
  std::vector<std::string_view> names;
  for (const llvm::StringRef name : llvm::split(path, '/')) {
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

std::vector<bool> MatchedDepths(const PathGlob& glob, std::string_view path) {
  return MatchedPrefixes(
      glob, PathNames(path), [](const NameGlob& name) { return name.IsAnyDepth(); },
      [](const NameGlob& name, std::string_view text) { return name.Matches(text); });
}

}  // namespace cordon
