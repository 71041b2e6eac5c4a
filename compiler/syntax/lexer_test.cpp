#include "compiler/syntax/lexer.h"

#include <filesystem>
#include <random>

#include "CordonLexer.h"
#include "compiler/syntax/token_stream.h"
#include "grammar/deferred_start.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using Places = std::vector<std::array<size_t, 5>>;

Places PlacesOf(const std::vector<antlr4::Token*>& tokens) {
  Places places;
  for (const antlr4::Token* const token : tokens) {
    // The generated lexer knows nothing of trailing commas.
    if (token->getType() == FindLiteral(",")->type) continue;
    places.push_back({token->getType(), token->getStartIndex(), token->getStopIndex(),
                      token->getLine(), token->getCharPositionInLine()});
  }
  return places;
}

void CheckAgainstGrammar(std::string text) {
  cordon_grammar::LoadParserTables();
  std::ranges::replace_if(text, [](char byte) { return (byte & 0x80) != 0; }, '?');
  antlr4::ANTLRInputStream input(text);
  cordon_grammar::CordonLexer lexer(&input);
  antlr4::CommonTokenStream generated(&lexer);
  generated.fill();
  CAPTURE(text);
  REQUIRE(PlacesOf(syntax::TokenStream(text).All()) == PlacesOf(generated.getTokens()));
}

TEST_CASE("the lexer agrees with the grammar's on every policy in the tree") {
  size_t files = 0;
  for (const char* const folder : {"policies", "testdata/policies"}) {
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(testing::SourcePath(folder))) {
      if (entry.path().extension() != ".cordon") continue;
      CheckAgainstGrammar(testing::Read(entry.path()));
      ++files;
    }
  }
  CHECK(files > 20);
}

TEST_CASE("the lexer agrees with the grammar's on random text") {
  std::vector<std::string> pieces;
  for (const Literal& literal : Literals()) pieces.emplace_back(literal.text);
  for (char c = 1; c < 127; ++c) pieces.emplace_back(1, c);
  for (const char c : std::string("\"\\\n #@-.0=")) pieces.insert(pieces.end(), 15, {c});
  std::mt19937 random(Catch::rngSeed());
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (size_t left = random() % 24; left > 0; --left) text += pieces[random() % pieces.size()];
    CheckAgainstGrammar(text);
  }
}

}  // namespace
}  // namespace cordon
