#include "compiler/syntax/string_literal.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/diag.h"
#include "compiler/syntax/source_text.h"
#include "support/text.h"

namespace cordon {

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !llvm::isDigit(name.front()) &&
         std::ranges::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

std::string StringLiteral(std::string_view text, std::string_view special) {
  std::string literal = "\"";
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) literal += '\\';
    literal += c == '\n' ? 'n' : c;
  }
  return literal + '"';
}

ast::String ParseString(std::string_view token, const ast::Span& span, Diagnostics& diags) {
  using Kind = ast::String::Part::Kind;
  constexpr std::string_view kLiteralEscapes = "\\\"$*?[]{}";
  ast::String string{{}, span};
  ReportCurlyQuote(token, span, diags);
  token.remove_suffix(1);
  size_t at = 1;
  const auto take = [&](Kind kind, std::string_view text, size_t length) {
    const ast::Span part{span.file, span.line, static_cast<uint32_t>(span.column + at),
                         static_cast<uint32_t>(length)};
    string.parts.push_back({kind, std::string(text), part});
    at += length;
    return part;
  };
  while (at < token.size()) {
    const std::string_view rest = token.substr(at);
    if (rest.starts_with('\\')) {
      const std::string_view escaped = rest.substr(1, 1);
      if (escaped == "n" || escaped == "t") {
        take(Kind::kEscaped, escaped == "n" ? "\n" : "\t", 2);
      } else if (kLiteralEscapes.find(escaped) != std::string_view::npos) {
        take(Kind::kEscaped, escaped, 2);
      } else {
        diags.Report(take(Kind::kEscaped, escaped, 2), Diag::kBadEscape, {Printable(escaped)});
      }
    } else if (rest.starts_with("${")) {
      const size_t end = rest.find('}');
      if (end == std::string_view::npos || end == 2) {
        diags.Report(take(Kind::kEscaped, rest, rest.size()), Diag::kBadParamUse);
      } else {
        take(Kind::kParam, rest.substr(2, end - 2), end + 1);
      }
    } else {
      // Each dollar sign starts a part, so that `$NAME` is easy to find and to point at.
      const std::string_view text = rest.substr(0, rest.find_first_of("\\$", 1));
      take(Kind::kText, text, text.size());
    }
  }
  return string;
}

}  // namespace cordon
