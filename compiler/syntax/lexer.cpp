// ANTLR's own lexer builds its automaton as it reads, which takes longer than all the rest of
// checking a policy. This one is tested against it, and takes its keywords from the grammar.
#include "compiler/syntax/lexer.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

using Kind = Token::Kind;

constexpr std::array kLiterals = {
#include "literals.inc"
};
static_assert(std::ranges::is_sorted(kLiterals, {}, &Literal::text));

bool InNumber(char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; }
bool InWord(char c) { return InNumber(c) || c == '-'; }

// The kind and length of the token that `rest` starts with.
std::pair<Kind, size_t> Scan(std::string_view rest) {
  const auto run = [&](auto belongs) -> size_t {
    return std::find_if_not(rest.begin() + 1, rest.end(), belongs) - rest.begin();
  };
  const char first = rest.front();
  const char second = rest.size() > 1 ? rest[1] : '\n';
  if (llvm::isAlpha(first) || first == '_') return {Kind::kWord, run(InWord)};
  if (llvm::isDigit(first) || (first == '-' && llvm::isDigit(second))) {
    return {Kind::kNumber, run(InNumber)};
  }
  if (first == '@' && InWord(second)) return {Kind::kGroup, run(InWord)};
  if (first == '\n') return {Kind::kNewline, 1};
  if (first == '#') return {Kind::kComment, std::min(rest.find('\n'), rest.size())};
  if (first == '"') {
    size_t at = 1;
    for (; at < rest.size() && rest[at] != '\n'; ++at) {
      if (rest[at] == '"') return {Kind::kString, at + 1};
      if (rest[at] != '\\') continue;
      if (at + 1 == rest.size() || rest[at + 1] == '\n') break;
      ++at;
    }
    return {Kind::kOpenString, at};
  }
  if (second == '=' && FindLiteral(rest.substr(0, 2)) != nullptr) return {Kind::kSign, 2};
  return {FindLiteral(rest.substr(0, 1)) != nullptr ? Kind::kSign : Kind::kStray, 1};
}

// After a name, a word on the next line may be one more name, so only a sign ends such a list.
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
  std::vector<Token> tokens;
  tokens.reserve(text.size() / 6);
  uint32_t line = 1;
  size_t line_start = 0;
  for (size_t at = 0; at < text.size();) {
    if (text[at] == ' ' || text[at] == '\t' || text[at] == '\r') {
      ++at;
      continue;
    }
    const auto [kind, length] = Scan(text.substr(at));
    tokens.push_back(
        {kind, text.substr(at, length), line, static_cast<uint32_t>(at - line_start + 1)});
    at += length;
    if (kind == Kind::kNewline) {
      ++line;
      line_start = at;
    }
  }
  MarkTrailingCommas(tokens);
  return tokens;
}

std::span<const Literal> Literals() { return kLiterals; }

const Literal* FindLiteral(std::string_view text) {
  const auto* const found = std::ranges::lower_bound(kLiterals, text, {}, &Literal::text);
  return found != kLiterals.end() && found->text == text ? found : nullptr;
}

bool IsUnit(std::string_view word) {
  // Joined to a 0, a word that starts with x could make a number in hex.
  return !word.empty() && std::ranges::all_of(word, llvm::isAlpha) &&
         llvm::toLower(word.front()) != 'x' && FindLiteral(word) == nullptr;
}

}  // namespace cordon
