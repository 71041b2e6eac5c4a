#include "compiler/syntax/token_stream.h"

#include <algorithm>

#include "compiler/syntax/lexer.h"

namespace cordon::syntax {

TokenStream::TokenStream(std::string_view text) {
  using Kind = cordon::Token::Kind;
  const std::vector<cordon::Token> lexed = Lex(text);
  tokens_.reserve(lexed.size() + 1);
  const auto add = [&](size_t type, size_t start, size_t length, size_t line, size_t column) {
    antlr4::CommonToken& token = tokens_.emplace_back(type);
    token.setTokenIndex(tokens_.size() - 1);
    token.setStartIndex(start);
    token.setStopIndex(start + length - 1);
    token.setLine(line);
    token.setCharPositionInLine(column);
  };
  for (const cordon::Token& token : lexed) {
    if (token.kind != Kind::kComment && token.kind != Kind::kTrailingComma) {
      add(token.type, token.text.data() - text.data(), token.text.size(), token.line,
          token.column - 1);
    }
  }
  const size_t last_line =
      lexed.empty() ? 1 : lexed.back().line + size_t{lexed.back().kind == Kind::kNewline};
  add(antlr4::Token::EOF, text.size(), 0, last_line, text.size() - (text.rfind('\n') + 1));
}

std::vector<antlr4::Token*> TokenStream::All() {
  std::vector<antlr4::Token*> all;
  all.reserve(tokens_.size());
  for (antlr4::CommonToken& token : tokens_) all.push_back(&token);
  return all;
}

antlr4::Token* TokenStream::LT(ssize_t k) {
  const ssize_t index = static_cast<ssize_t>(at_) + (k > 0 ? k - 1 : k);
  if (k == 0 || index < 0) return nullptr;
  return &tokens_[std::min<size_t>(index, tokens_.size() - 1)];
}

}  // namespace cordon::syntax
