#include "compiler/syntax/lexer.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "CordonLexer.h"

namespace cordon {
namespace {

using Kind = Token::Kind;
using Lexer = cordon_grammar::CordonLexer;

Kind KindOf(size_t type, std::string_view text) {
  switch (type) {
    case Lexer::WORD:
      return Kind::kWord;
    case Lexer::GROUP:
      return Kind::kGroup;
    case Lexer::NUMBER:
      return Kind::kNumber;
    case Lexer::STRING:
      return Kind::kString;
    case Lexer::NL:
      return Kind::kNewline;
    case Lexer::COMMENT:
      return Kind::kComment;
    case Lexer::OPEN_STRING:
      return Kind::kOpenString;
    case Lexer::STRAY:
      return Kind::kStray;
    default:
      return llvm::isAlpha(text.front()) ? Kind::kWord : Kind::kSign;
  }
}

std::vector<Literal> ReadLiterals() {
  antlr4::ANTLRInputStream nothing;
  const Lexer lexer(&nothing);
  std::vector<Literal> literals;
  for (size_t type = 1; type < Lexer::WORD; ++type) {
    const std::string quoted(lexer.getVocabulary().getLiteralName(type));
    literals.push_back({quoted.substr(1, quoted.size() - 2), type});
  }
  std::ranges::sort(literals, {}, &Literal::text);
  return literals;
}

// After a name, a word on the next line may be one more name, so only punctuation ends such a list.
void MarkTrailingCommas(std::vector<Token>& tokens) {
  int parentheses = 0;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (tokens[i].kind != Kind::kSign) continue;
    const char sign = tokens[i].text.front();
    parentheses = std::max(0, parentheses + int{sign == '('} - int{sign == ')'});
    const Token& item = tokens[i - 1];
    if (sign != ',' || item.kind == Kind::kNewline ||
        (item.kind == Kind::kSign && item.text != ")")) {
      continue;
    }
    const auto next =
        std::ranges::find_if(std::span(tokens).subspan(i + 1), [](const Token& token) {
          return token.kind != Kind::kNewline && token.kind != Kind::kComment;
        });
    const bool is_last = std::to_address(next) == std::to_address(tokens.end());
    const bool of_values = item.kind == Kind::kString || item.kind == Kind::kNumber ||
                           (i > 1 && tokens[i - 2].kind == Kind::kNumber && IsUnit(item.text));
    if (is_last || next->text == "}" || next->text == ")" || next->text == ";" ||
        next->text == "{" ||
        (of_values && parentheses == 0 && next->kind == Kind::kWord && next->line > item.line)) {
      tokens[i].kind = Kind::kTrailingComma;
    }
  }
}

}  // namespace

std::vector<Token> Lex(std::string_view text) {
  // ANTLR counts characters and we count bytes. To the grammar, every byte past ASCII is alike.
  std::string ascii(text);
  std::ranges::replace_if(ascii, [](char byte) { return !llvm::isASCII(byte); }, '?');
  antlr4::ANTLRInputStream input(ascii);
  Lexer lexer(&input);
  std::vector<Token> tokens;
  for (auto token = lexer.nextToken(); token->getType() != Lexer::EOF; token = lexer.nextToken()) {
    const size_t start = token->getStartIndex();
    const std::string_view spelled = text.substr(start, token->getStopIndex() + 1 - start);
    tokens.push_back({KindOf(token->getType(), spelled), spelled,
                      static_cast<uint32_t>(token->getLine()),
                      static_cast<uint32_t>(token->getCharPositionInLine() + 1), token->getType()});
  }
  MarkTrailingCommas(tokens);
  return tokens;
}

std::span<const Literal> Literals() {
  static const std::vector<Literal> kLiterals = ReadLiterals();
  return kLiterals;
}

const Literal* FindLiteral(std::string_view text) {
  const auto found = std::ranges::lower_bound(Literals(), text, {}, &Literal::text);
  return found != Literals().end() && found->text == text ? &*found : nullptr;
}

bool IsUnit(std::string_view word) {
  // Joined to a 0, a word that starts with x could make a number in hex.
  return !word.empty() && std::ranges::all_of(word, llvm::isAlpha) &&
         llvm::toLower(word.front()) != 'x' && FindLiteral(word) == nullptr;
}

}  // namespace cordon
