// The tokens of grammar/Cordon.g4, comments included, for the parser, the formatter and editors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon {

struct Token {
  enum class Kind : uint8_t {
    kWord,  // A keyword too.
    kGroup,
    kNumber,
    kString,
    kSign,
    kNewline,
    kComment,
    kTrailingComma,  // One that no item can follow. The parser does not see it.
    kOpenString,
    kStray,
  };

  Kind kind;
  std::string_view text;  // Points into what was lexed.
  uint32_t line;          // From 1.
  uint32_t column;        // From 1, in bytes.
  size_t type;            // The parser's number for it.
};

// Takes any bytes: text that is not a token becomes kOpenString or kStray.
std::vector<Token> Lex(std::string_view text);

// A keyword or punctuation mark of the grammar, and the parser's number for it.
struct Literal {
  std::string text;
  size_t type;
};

std::span<const Literal> Literals();

// Null if the grammar does not spell out `text`.
const Literal* FindLiteral(std::string_view text);

// Whether `word`, written after a number and a space, is that number's unit.
bool IsUnit(std::string_view word);

}  // namespace cordon
