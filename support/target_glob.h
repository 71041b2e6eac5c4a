// The globs that choose targets: `*`, `?`, `[a-z]` and `\`, over bytes. `*` also matches `/`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cordon {

class Glob {
 public:
  // Refuses a malformed one, which would match nothing and look like good news.
  static llvm::Expected<Glob> Parse(std::string_view text);

  // Why Parse would refuse the text, without repeating it. Empty if it would not.
  static std::string Problem(std::string_view text);

  bool Matches(std::string_view target) const;

  // What every match starts with, and whether that is the only match.
  const std::string& prefix() const { return prefix_; }
  bool is_literal() const { return is_literal_; }

  // A regular expression that matches the upper-case hex of the same targets. Regular expression
  // engines disagree about bytes that are not UTF-8, but not about hex digits.
  std::string HexRegex() const;

 private:
  static llvm::Expected<Glob> ParseParts(std::string_view text);

  struct Part {
    enum class Kind { kByte, kAnything, kFolders };
    Kind kind = Kind::kByte;
    std::string bytes;  // For kByte: the bytes that match.
  };

  std::string text_;
  std::vector<Part> parts_;
  std::string prefix_;
  bool is_literal_ = false;
};

}  // namespace cordon
