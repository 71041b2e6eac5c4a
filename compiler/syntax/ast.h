// A parsed file, as plain data. The grammar has already fixed which parts each statement has, so
// one shape serves them all, and the checker may rely on those parts being there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::ast {

// A stretch of one line.
struct Span {
  uint32_t file = 0;    // As Diagnostics::AddFile returned it.
  uint32_t line = 1;    // From 1.
  uint32_t column = 1;  // From 1, in bytes.
  uint32_t length = 1;
};

// A name, keyword, number or operator, as written.
struct Word {
  std::string text;
  Span span;
};

struct String {
  struct Part {
    enum class Kind {
      kText,
      kEscaped,  // The character that a backslash stood for.
      kParam,    // The name in `${name}`.
    };
    Kind kind;
    std::string text;
    Span span;
  };
  std::vector<Part> parts;
  Span span;
};

// Untyped: the checker tells conditions, arguments and constants apart.
struct Expression {
  enum class Kind { kName, kNumber, kBitAnd, kBitOr, kMixedBits, kCompare, kAnd, kOr, kNot };
  Kind kind = Kind::kName;
  Word word;                  // The name, the number, or the first operator.
  std::optional<Word> width;  // After a name's colon.
  std::vector<Expression> operands;
};

// `tmpfs "/a" size 1MiB` has the verb `tmpfs`, one string, and the option `size` with one word.
struct Statement {
  Word verb;
  std::vector<Word> words;
  std::vector<String> strings;
  std::vector<Expression> expressions;
  std::vector<Statement> options;
  std::vector<Statement> body;
  bool has_body = false;  // Whether it has braces, even empty ones.

  const Statement* Option(std::string_view name) const {
    for (const Statement& option : options) {
      if (option.verb.text == name) return &option;
    }
    return nullptr;
  }
};

struct File {
  std::vector<Statement> statements;
};

}  // namespace cordon::ast
