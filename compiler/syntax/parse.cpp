// Parses in SLL mode and stops at the first error. Only then does a second pass, in LL mode, learn
// what was expected there. The bad statement is blanked and the file parsed again, so one mistake
// gives one message, and the AST is always built from a whole tree.
#include "compiler/syntax/parse.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/build_ast.h"
#include "compiler/syntax/diag.h"
#include "compiler/syntax/lexer.h"
#include "compiler/syntax/source_text.h"
#include "compiler/syntax/syntax_error.h"
#include "compiler/syntax/token_stream.h"
#include "support/text.h"

namespace cordon {
namespace {

using syntax::Parser;
using syntax::TokenReader;

constexpr size_t kMaxNesting = 64;
constexpr size_t kMaxSyntaxErrors = 20;
constexpr size_t kMaxReparsedBytes = 500'000;

// Stops at the first error. If given the index of the token that will fail, it gathers what each
// decision there would have taken; ANTLR itself knows only the last decision's tokens.
class StopAtError : public antlr4::DefaultErrorStrategy {
 public:
  struct Stop {};

  explicit StopAtError(std::optional<size_t> watched) : watched_(watched) {}

  void sync(antlr4::Parser* parser) override {
    if (watched_ && parser->getCurrentToken()->getTokenIndex() == *watched_) {
      expected_.addAll(parser->getExpectedTokens());
    }
  }
  void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& /*error*/) override {
    recoverInline(parser);
  }
  antlr4::Token* recoverInline(antlr4::Parser* parser) override {
    sync(parser);
    throw Stop();
  }

  const antlr4::misc::IntervalSet& expected() const { return expected_; }

 private:
  std::optional<size_t> watched_;
  antlr4::misc::IntervalSet expected_;
};

// Null on a syntax error, with `parser` at the token that failed.
Parser::FileContext* TryParse(Parser& parser, antlr4::atn::PredictionMode mode,
                              const std::shared_ptr<StopAtError>& strategy) {
  parser.removeErrorListeners();
  parser.setErrorHandler(strategy);
  parser.getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(mode);
  try {
    return parser.file();
  } catch (const StopAtError::Stop&) {
    return nullptr;
  }
}

// Checks, before parsing, that the file is for this grammar and will not overflow the stack.
bool CheckTokens(const std::vector<antlr4::Token*>& tokens, const TokenReader& reader,
                 Diagnostics& diags) {
  const auto first =
      std::ranges::find_if(tokens, [](auto* token) { return token->getType() != Parser::NL; });
  if (reader.Text(*first) == "cordon" && first[1]->getType() == Parser::NUMBER &&
      reader.Text(first[1]) != "1") {
    diags.Report(reader.SpanOf(first[1]), Diag::kUnknownEdition, {Quoted(reader.Text(first[1]))});
    return false;
  }
  size_t braces = 0;
  size_t parentheses = 0;
  for (const antlr4::Token* const token : tokens) {
    const std::string_view text = reader.Text(token);
    size_t& depth = text == "{" || text == "}" ? braces : parentheses;
    if ((text == "}" || text == ")") && depth > 0) --depth;
    if ((text == "{" || text == "(") && ++depth > kMaxNesting) {
      diags.Report(reader.SpanOf(token), Diag::kLimit,
                   {"this is nested too deeply", std::to_string(kMaxNesting) + " levels"});
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<ast::File> Parse(std::string_view text, uint32_t file, Diagnostics& diags) {
  using antlr4::atn::PredictionMode;
  if (!ValidateText(text, file, diags)) return std::nullopt;
  const TokenReader reader{text, file};
  std::string remaining(text);

  bool whole = true;
  for (size_t pass = 0; pass < kMaxSyntaxErrors && pass * text.size() <= kMaxReparsedBytes;
       ++pass) {
    syntax::TokenStream stream(remaining);
    const std::vector<antlr4::Token*> tokens = stream.All();
    if (!CheckTokens(tokens, reader, diags)) break;

    Parser parser(&stream);
    Parser::FileContext* tree =
        TryParse(parser, PredictionMode::SLL, std::make_shared<StopAtError>(std::nullopt));
    std::shared_ptr<StopAtError> watcher;
    if (tree == nullptr) {
      watcher = std::make_shared<StopAtError>(parser.getCurrentToken()->getTokenIndex());
      parser.reset();
      tree = TryParse(parser, PredictionMode::LL, watcher);
    }
    if (tree != nullptr) {
      return whole ? std::optional(syntax::BuildAst(*tree, reader, diags)) : std::nullopt;
    }

    const syntax::BadStatement bad = syntax::ExplainFailure(
        {parser.getCurrentToken(), watcher->expected(), parser.getVocabulary()}, tokens, reader,
        diags);
    if (bad.begin == bad.end) break;
    whole = whole && bad.nested;
    std::ranges::replace_if(
        std::span(remaining).subspan(bad.begin, bad.end - bad.begin),
        [](char byte) { return byte != '\n'; }, ' ');
  }
  return std::nullopt;
}

Continuations WhatMayFollow(std::string_view start) {
  const std::string text = std::string(start) + " ?";  // No rule takes a '?'.
  syntax::TokenStream stream(text);
  Diagnostics ignored;
  if (!CheckTokens(stream.All(), {text, ignored.AddFile("", text)}, ignored)) return {};
  Parser parser(&stream);
  const auto watcher = std::make_shared<StopAtError>(stream.size() - 2);
  TryParse(parser, antlr4::atn::PredictionMode::LL, watcher);
  const auto expects = [&](size_t type) { return watcher->expected().contains(type); };
  Continuations next{.name = expects(Parser::WORD)};
  if (next.name && expects(FindLiteral("cordon")->type)) return next;
  for (const Literal& literal : Literals()) {
    if (llvm::isAlpha(literal.text.front()) && expects(literal.type)) {
      next.keywords.push_back(literal.text);
    }
  }
  return next;
}

}  // namespace cordon
