// The patterns of `hide` and `protect`. They match bytes, so `?` is one byte of a longer character.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon {

// One name of a pattern: `*`, `?`, `[a-z]`, `[!a-z]`, and a backslash before a literal character.
struct NameGlob {
  // A symbol is a byte, kStar, or kFirstSet plus an index into `sets`.
  static constexpr char16_t kStar = 256;
  static constexpr char16_t kFirstSet = 257;

  std::string text;  // As written.
  std::u16string symbols;
  std::vector<std::bitset<256>> sets;

  // Empty if a set is open, empty or backwards.
  static std::optional<NameGlob> Parse(std::string_view text);

  // `**`, which in a path stands for any number of names, also none.
  bool IsAnyDepth() const { return text == "**"; }
  // The one name that matches, if there is no wildcard.
  std::optional<std::string> Literal() const;
  bool Matches(std::string_view name) const;
};

using PathGlob = std::vector<NameGlob>;

// Splits at slashes, and drops empty names.
std::optional<PathGlob> ParsePathGlob(std::string_view pattern);

// A pattern that matches `text` alone.
std::string EscapeGlob(std::string_view text);

// `glob` as a string of the language, whose escapes its backslashes already are.
std::string GlobLiteral(std::string_view glob);

std::vector<std::string_view> PathNames(std::string_view path);

// For each n from 0, whether the pattern matches the first n names of `path`.
std::vector<bool> MatchedDepths(const PathGlob& glob, std::string_view path);

}  // namespace cordon
