#include "compiler/format/add_rule.h"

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

}  // namespace

std::optional<std::string> AddRule(std::string_view text, std::string_view policy,
                                   std::string_view section, std::string_view rule) {
  const std::vector<Token> tokens = Lex(text);
  int depth = 0;
  bool in_policy = false;
  bool in_section = false;
  std::optional<size_t> section_end;
  for (size_t i = 1; i < tokens.size(); ++i) {
    const std::string_view word = tokens[i].text;
    const std::string_view before = tokens[i - 1].text;
    if (depth == 0 && before == "policy") in_policy = word == policy;
    if (word == "{" && ++depth == 2) in_section = before == section;
    if (word != "}" || --depth > 1 || !in_policy) continue;
    if (depth == 1 && in_section) section_end = i;
    if (depth == 1) continue;
    const std::string line = "    " + std::string(rule) + "\n";
    if (section_end) return InsertBefore(text, tokens, *section_end, line, std::string(rule));
    const std::string start = std::string(section) + " {";
    return InsertBefore(text, tokens, i, "\n  " + start + "\n" + line + "  }\n",
                        start + " " + std::string(rule) + " }");
  }
  return std::nullopt;
}

}  // namespace cordon
