#include "compiler/policy/network_path.h"

#include <algorithm>
#include <vector>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

using llvm::StringRef;

// How often a chain of proxies might decode one path.
constexpr int kMaxDecodings = 3;

// The byte that an escape at the start of `text` stands for.
std::optional<char> EscapedByte(StringRef text) {
  uint8_t byte = 0;
  if (text.size() < 3 || text[0] != '%' || !llvm::tryGetHexFromNibbles(text[1], text[2], byte)) {
    return std::nullopt;
  }
  return static_cast<char>(byte);
}

std::string DecodeIf(StringRef text, bool (*wanted)(char)) {
  std::string decoded;
  while (!text.empty()) {
    const std::optional<char> byte = EscapedByte(text);
    const bool decode = byte && wanted(*byte);
    decoded += decode ? *byte : text.front();
    text = text.drop_front(decode ? 3 : 1);
  }
  return decoded;
}

bool IsUnreserved(char c) { return llvm::isAlnum(c) || StringRef("-._~").contains(c); }
bool IsAnything(char /*unused*/) { return true; }

llvm::SmallVector<StringRef> Segments(StringRef path) {
  llvm::SmallVector<StringRef> segments;
  path.drop_front().split(segments, '/');
  return segments;
}

bool HidesTraversal(StringRef segment) {
  std::string text = segment.str();
  for (int round = 0; round < kMaxDecodings; ++round) text = DecodeIf(text, IsAnything);
  if (text != DecodeIf(text, IsAnything) || text.find('\0') != std::string::npos) return true;
  std::ranges::replace(text, '\\', '/');
  return llvm::any_of(llvm::split(text, '/'), [](StringRef part) {
    // Some servers drop ";parameters", and some cut at a decoded '?' or '#' or trim spaces.
    const StringRef name = part.take_front(part.find_first_of(";?#")).trim();
    return name == "." || name == "..";
  });
}

// A glob's segment as bytes, with kStar for each wildcard.
constexpr int kStar = -1;

std::vector<int> Symbols(StringRef glob) {
  std::vector<int> symbols;
  while (!glob.empty()) {
    if (const std::optional<char> byte = EscapedByte(glob)) {
      symbols.push_back(static_cast<uint8_t>(*byte));
      glob = glob.drop_front(3);
      continue;
    }
    const bool literal = glob.size() > 1 && glob.consume_front("\\");
    symbols.push_back(glob.front() == '*' && !literal ? kStar : static_cast<uint8_t>(glob.front()));
    glob = glob.drop_front();
  }
  return symbols;
}

// Wildcard matching over any two sequences, in time proportional to the product of their lengths.
template <typename Pattern, typename Text, typename IsStar, typename Same>
bool MatchSequence(const Pattern& pattern, const Text& text, IsStar is_star, Same same) {
  std::vector<char> matched(text.size() + 1);  // Whether the pattern so far matches each prefix.
  matched[0] = true;
  for (const auto& item : pattern) {
    if (is_star(item)) {
      std::fill(std::ranges::find(matched, char{true}), matched.end(), true);
      continue;
    }
    for (size_t end = text.size(); end > 0; --end) {
      matched[end] = matched[end - 1] && same(item, text[end - 1]);
    }
    matched[0] = false;
  }
  return matched.back();
}

bool SegmentMatches(StringRef glob, StringRef segment) {
  return MatchSequence(
      Symbols(glob), DecodeIf(segment, IsAnything), [](int symbol) { return symbol == kStar; },
      [](int symbol, char c) { return symbol == static_cast<uint8_t>(c); });
}

}  // namespace

std::optional<std::string> NormalizeRequestPath(std::string_view path) {
  if (!path.starts_with('/')) return std::nullopt;
  for (size_t at = 0; at < path.size(); ++at) {
    const auto c = static_cast<uint8_t>(path[at]);
    if (c <= ' ' || c == 0x7f || c == '\\' || c == '?' || c == '#') return std::nullopt;
    if (c == '%' && !EscapedByte(path.substr(at))) return std::nullopt;
  }
  const std::string decoded = DecodeIf(path, IsUnreserved);
  llvm::SmallVector<StringRef> kept;
  bool ends_in_slash = false;
  for (const StringRef segment : Segments(decoded)) {
    ends_in_slash = segment.empty() || segment == "." || segment == "..";
    if (segment == ".." && !kept.empty()) kept.pop_back();
    if (ends_in_slash) continue;
    if (HidesTraversal(segment)) return std::nullopt;
    kept.push_back(segment);
  }
  if (ends_in_slash) kept.emplace_back();
  return "/" + llvm::join(kept, "/");
}

bool RequestPathMatches(std::string_view glob, std::string_view normal_path) {
  return MatchSequence(
      Segments(glob), Segments(normal_path), [](StringRef part) { return part == "**"; },
      SegmentMatches);
}

std::string DecodePath(std::string_view path) { return DecodeIf(path, IsAnything); }

std::string LenientRequestPath(std::string_view normal_path) {
  std::string path =
      DecodeIf(normal_path, [](char c) { return c == '/' || c == '\\' || c == ';'; });
  std::ranges::replace(path, '\\', '/');
  std::string lenient;
  for (const StringRef segment : Segments(path)) {
    const StringRef name = segment.split(';').first;
    if (!name.empty()) lenient += "/" + name.str();
  }
  return lenient.empty() ? "/" : lenient;
}

}  // namespace cordon
