#include "compiler/format/add_rule.h"

#include <algorithm>

#include "compiler/syntax/lexer.h"

namespace cordon {
namespace {

// Inserts before the closing brace `tokens[end]`: `lines` if the brace starts its line, and
// otherwise `words`.
std::string InsertBefore(std::string_view text, const std::vector<Token>& tokens, size_t end,
                         const std::string& lines, const std::string& words) {
  const Token& last = tokens[end - 1];
  const size_t at = last.text.data() + last.text.size() - text.data();
  const char* const joint = last.text == "{" || last.text == ";" ? " " : "; ";
  return std::string(text).insert(at, last.kind == Token::Kind::kNewline ? lines : joint + words);
}

// Indexes of tokens.
struct PolicyBraces {
  std::vector<std::pair<size_t, size_t>> sections;  // The braces of each that has the wanted name.
  size_t end = 0;                                   // The policy's closing brace.
};

std::optional<PolicyBraces> FindBraces(const std::vector<Token>& tokens, std::string_view policy,
                                       std::string_view section) {
  PolicyBraces braces;
  int depth = 0;
  bool in_policy = false;
  size_t start = 1;
  for (size_t i = 1; i < tokens.size(); ++i) {
    const std::string_view word = tokens[i].text;
    if (depth == 0 && tokens[i - 1].text == "policy") in_policy = word == policy;
    if (word == "{" && ++depth == 2) start = i;
    if (word != "}" || --depth > 1 || !in_policy) continue;
    if (depth == 1 && tokens[start - 1].text == section) braces.sections.emplace_back(start, i);
    if (depth == 1) continue;
    braces.end = i;
    return braces;
  }
  return std::nullopt;
}

bool PartsRules(const Token& token) {
  return token.kind == Token::Kind::kNewline || token.kind == Token::Kind::kComment ||
         token.text == ";";
}

}  // namespace

bool HasRule(std::string_view text, std::string_view policy, std::string_view section,
             std::string_view rule) {
  const std::vector<Token> tokens = Lex(text);
  std::vector<Token> wanted = Lex(rule);
  std::erase_if(wanted, PartsRules);
  const PolicyBraces braces = FindBraces(tokens, policy, section).value_or(PolicyBraces());
  for (const auto& [open, close] : braces.sections) {
    for (size_t start = open + 1; start + wanted.size() <= close; ++start) {
      const size_t end = start + wanted.size();
      if ((start == open + 1 || PartsRules(tokens[start - 1])) &&
          (end == close || PartsRules(tokens[end])) &&
          std::ranges::equal(std::span(tokens).subspan(start, wanted.size()), wanted, {},
                             &Token::text, &Token::text)) {
        return true;
      }
    }
  }
  return false;
}

std::optional<std::string> AddRule(std::string_view text, std::string_view policy,
                                   std::string_view section, std::string_view rule) {
  const std::vector<Token> tokens = Lex(text);
  const std::optional<PolicyBraces> braces = FindBraces(tokens, policy, section);
  if (!braces) return std::nullopt;
  const std::string line = "    " + std::string(rule) + "\n";
  if (!braces->sections.empty())
    return InsertBefore(text, tokens, braces->sections.back().second, line, std::string(rule));
  const std::string start = std::string(section) + " {";
  return InsertBefore(text, tokens, braces->end, "\n  " + start + "\n" + line + "  }\n",
                      start + " " + std::string(rule) + " }");
}

}  // namespace cordon
