#include "compiler/syntax/lexer.h"

#include <random>

#include "support/testing/catch.h"

namespace cordon {
namespace {

using Kind = Token::Kind;

TEST_CASE("a token has its kind, and its place in bytes") {
  const std::vector<Token> tokens = Lex("read \"\xc3\xa9\", # why\n  } @io <= 4MiB \xff \"open");
  const std::vector<std::tuple<Kind, std::string_view, uint32_t, uint32_t>> expected = {
      {Kind::kWord, "read", 1, 1},         {Kind::kString, "\"\xc3\xa9\"", 1, 6},
      {Kind::kTrailingComma, ",", 1, 10},  {Kind::kComment, "# why", 1, 12},
      {Kind::kNewline, "\n", 1, 17},       {Kind::kSign, "}", 2, 3},
      {Kind::kGroup, "@io", 2, 5},         {Kind::kSign, "<=", 2, 9},
      {Kind::kNumber, "4MiB", 2, 12},      {Kind::kStray, "\xff", 2, 17},
      {Kind::kOpenString, "\"open", 2, 19}};
  REQUIRE(tokens.size() == expected.size());
  for (size_t i = 0; i < tokens.size(); ++i) {
    CAPTURE(i);
    CHECK(std::tuple(tokens[i].kind, tokens[i].text, tokens[i].line, tokens[i].column) ==
          expected[i]);
  }
}

TEST_CASE("each keyword and sign is one token, with the parser's number") {
  REQUIRE(FindLiteral("file-size") != nullptr);
  CHECK(FindLiteral("file-siz") == nullptr);
  for (const Literal& literal : Literals()) {
    CAPTURE(literal.text);
    const std::vector<Token> tokens = Lex(literal.text);
    REQUIRE(tokens.size() == 1);
    CHECK(tokens.front().type == literal.type);
  }
}

TEST_CASE("any bytes are tokens and blanks, and nothing is lost") {
  std::mt19937 random(Catch::rngSeed());
  const auto without_blanks = [](std::string text) {
    std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
    return text;
  };
  for (int round = 0; round < 3000; ++round) {
    std::string text(random() % 24, '\0');
    for (char& c : text)
      c = random() % 2 == 0 ? static_cast<char>(random()) : "\"\\\n #@-0"[random() % 8];
    std::string joined;
    for (const Token& token : Lex(text)) joined += token.text;
    REQUIRE(without_blanks(joined) == without_blanks(text));
  }
}

}  // namespace
}  // namespace cordon
