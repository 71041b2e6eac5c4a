// Works on tokens, so it knows no statement and no comment can be lost. It keeps the author's line
// breaks, except that a block of several lines has its braces on lines apart from its rules.
#include "compiler/format/format.h"

#include <algorithm>
#include <vector>

#include "compiler/syntax/diag.h"
#include "compiler/syntax/lexer.h"
#include "compiler/syntax/parse.h"
#include "compiler/syntax/source_text.h"

namespace cordon {
namespace {

using Kind = Token::Kind;

constexpr size_t kIndent = 2;
constexpr size_t kContinuation = 4;
// A longer line does not move its neighbours' comments to the right.
constexpr size_t kWidestAligned = 80;

struct Line {
  std::vector<Token> code;
  std::string_view comment;
  bool after_blank = false;

  bool Ends(std::string_view text) const { return !code.empty() && code.back().text == text; }
  bool Starts(std::string_view text) const { return !code.empty() && code.front().text == text; }
};

// Whether each token is a brace whose partner is on another line, with something between them.
std::vector<bool> TallBraces(const std::vector<Token>& tokens) {
  std::vector<bool> tall(tokens.size());
  std::vector<size_t> open;
  size_t last = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].text == "{") open.push_back(i);
    if (tokens[i].text == "}") {
      tall[i] = tall[open.back()] =
          tokens[i].line != tokens[open.back()].line && last != open.back();
      open.pop_back();
    }
    if (tokens[i].kind != Kind::kNewline && tokens[i].text != ";") last = i;
  }
  return tall;
}

std::vector<Line> SplitLines(const std::vector<Token>& tokens) {
  const std::vector<bool> tall = TallBraces(tokens);
  std::vector<Line> lines;
  size_t breaks = 1;  // Line breaks since the last token that was kept.
  bool after_tall_brace = false;
  const Token* semicolon = nullptr;  // Kept only between two statements of one line.
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (token.kind == Kind::kNewline) ++breaks;
    if (token.text == ";") semicolon = &token;
    if (token.kind == Kind::kNewline || token.text == ";" || token.kind == Kind::kTrailingComma) {
      continue;
    }
    const bool is_comment = token.kind == Kind::kComment;
    const bool closes = token.text == "}";
    const bool joins = (token.text == "{" && lines.back().comment.empty()) || (closes && !tall[i]);
    if (!joins && (breaks > 0 || closes || (after_tall_brace && !is_comment))) {
      const bool blank = breaks > 1 && !lines.empty() && !lines.back().Ends("{") && !closes;
      lines.push_back({.after_blank = blank});
    }
    Line& line = lines.back();
    if (is_comment) {
      line.comment = token.text.substr(0, token.text.find_last_not_of(" \t") + 1);
    } else {
      if (semicolon != nullptr && !closes && !line.code.empty() && !line.Ends("{")) {
        line.code.push_back(*semicolon);
      }
      line.code.push_back(token);
    }
    breaks = 0;
    semicolon = nullptr;
    after_tall_brace = tall[i];
  }
  return lines;
}

bool SpaceBefore(const std::vector<Token>& code, size_t i) {
  const std::string_view text = code[i].text;
  const std::string_view before = code[i - 1].text;
  if (text == "," || text == ";" || text == ")" || text == ":") return false;
  if (before == "(" || before == ":" || (before == "{" && text == "}")) return false;
  if (text == "(") return i < 2 || code[i - 2].text != "syscall";
  return code[i - 1].kind != Kind::kNumber || !IsUnit(text);
}

// Each line's indentation and code.
std::vector<std::string> LayOutCode(const std::vector<Line>& lines) {
  std::vector<std::string> texts;
  texts.reserve(lines.size());
  size_t depth = 0;
  size_t parentheses = 0;
  bool goes_on = false;
  for (const Line& line : lines) {
    const size_t open = parentheses - size_t{parentheses > 0 && line.Starts(")")};
    const bool continued =
        !line.Starts(")") && !line.Starts("{") && !line.Starts("}") &&
        (goes_on || (depth == 0 && (line.Starts("extends") || line.Starts("within"))));
    std::string& text = texts.emplace_back((depth - size_t{line.Starts("}")}) * kIndent +
                                               std::max(open, size_t{continued}) * kContinuation,
                                           ' ');
    for (size_t i = 0; i < line.code.size(); ++i) {
      const std::string_view token = line.code[i].text;
      if (i > 0 && SpaceBefore(line.code, i)) text += ' ';
      text += token;
      depth += size_t{token == "{"} - size_t{token == "}"};
      parentheses += size_t{token == "("} - size_t{parentheses > 0 && token == ")"};
    }
    if (!line.code.empty()) goes_on = line.Ends(",") || line.Ends("and") || line.Ends("or");
  }
  return texts;
}

size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// The comments at the ends of neighbouring lines start in one column.
std::string Join(const std::vector<Line>& lines, const std::vector<std::string>& texts) {
  const auto trails = [&](size_t i) { return !lines[i].code.empty() && !lines[i].comment.empty(); };
  std::string out;
  size_t column = 0;
  size_t run_end = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].after_blank) out += '\n';
    out += texts[i];
    if (trails(i)) {
      if (i >= run_end) {
        column = 0;
        run_end = i;
        do {
          const size_t width = Width(texts[run_end]);
          if (width <= kWidestAligned) column = std::max(column, width);
          ++run_end;
        } while (run_end < lines.size() && trails(run_end) && !lines[run_end].after_blank);
      }
      out.append(column - std::min(column, Width(texts[i])) + 2, ' ');
    }
    out.append(lines[i].comment) += '\n';
  }
  return out;
}

bool SameText(const ast::Word& a, const ast::Word& b) { return a.text == b.text; }

bool SameString(const ast::String& a, const ast::String& b) {
  return std::ranges::equal(a.parts, b.parts, [](const auto& x, const auto& y) {
    return x.kind == y.kind && x.text == y.text;
  });
}

bool SameExpression(const ast::Expression& a, const ast::Expression& b) {
  return a.kind == b.kind && SameText(a.word, b.word) &&
         SameText(a.width.value_or(ast::Word()), b.width.value_or(ast::Word())) &&
         std::ranges::equal(a.operands, b.operands, SameExpression);
}

bool SameStatement(const ast::Statement& a, const ast::Statement& b) {
  return SameText(a.verb, b.verb) && a.has_body == b.has_body &&
         std::ranges::equal(a.words, b.words, SameText) &&
         std::ranges::equal(a.strings, b.strings, SameString) &&
         std::ranges::equal(a.expressions, b.expressions, SameExpression) &&
         std::ranges::equal(a.options, b.options, SameStatement) &&
         std::ranges::equal(a.body, b.body, SameStatement);
}

bool UsesCrlf(std::string_view bytes) {
  const size_t end = bytes.find('\n');
  if (end == std::string_view::npos) return false;
  return bytes.substr(0, end).ends_with('\r') ||
         bytes.substr(0, end).ends_with(std::string_view("\r\0", 2));  // UTF-16
}

std::string WithCrlf(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '\n') out += '\r';
    out += c;
  }
  return out;
}

}  // namespace

Formatted FormatPolicy(const std::string& name, std::string_view bytes) {
  Diagnostics diags;
  const auto refusal = [&diags] {
    Formatted result;
    for (const Diagnostic& finding : diags.Sorted()) result.diagnostics += finding.Render();
    return result;
  };
  const std::string text = NormalizeText(bytes);
  const uint32_t file = diags.AddFile(name, text);
  const std::optional<ast::File> before = Parse(text, file, diags);
  if (!before || diags.error_count() > 0) return refusal();

  const std::vector<Line> lines = SplitLines(Lex(text));
  const std::string laid_out = Join(lines, LayOutCode(lines));
  std::string saved = UsesCrlf(bytes) ? WithCrlf(laid_out) : laid_out;
  if (saved.size() > kMaxFormattedBytes) {
    diags.Report({file}, Diag::kLimit, {"formatted, this file would be too large", "1 MiB"});
    return refusal();
  }
  Diagnostics again;
  const std::optional<ast::File> after = Parse(laid_out, again.AddFile(name, laid_out), again);
  if (!after || again.error_count() > 0 ||
      !std::ranges::equal(before->statements, after->statements, SameStatement)) {
    diags.Report({file}, Diag::kBadValue,
                 {"layout of", "this file", "it would change the meaning"});
    return refusal();
  }
  return {.text = std::move(saved)};
}

}  // namespace cordon
