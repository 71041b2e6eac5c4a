// Private to this library, because it exposes ANTLR's types.
#pragma once

#include <string_view>

#include "CordonParser.h"
#include "compiler/syntax/ast.h"

namespace cordon::syntax {

using Parser = cordon_grammar::CordonParser;

// A token's indices are byte offsets.
struct TokenReader {
  std::string_view text;
  uint32_t file;

  std::string_view Text(const antlr4::Token* token) const {
    if (token->getType() == antlr4::Token::EOF) return {};
    return text.substr(token->getStartIndex(), token->getStopIndex() - token->getStartIndex() + 1);
  }

  ast::Span SpanOf(const antlr4::Token* token) const {
    return {file, static_cast<uint32_t>(token->getLine()),
            static_cast<uint32_t>(token->getCharPositionInLine() + 1),
            static_cast<uint32_t>(Text(token).size())};
  }

  ast::Word WordOf(const antlr4::Token* token) const {
    return {std::string(Text(token)), SpanOf(token)};
  }
};

}  // namespace cordon::syntax
