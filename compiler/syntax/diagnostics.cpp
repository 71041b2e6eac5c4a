// llvm::SourceMgr would print a source line raw and whole, escape sequences included, so lines are
// rendered here.
#include "compiler/syntax/diagnostics.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Unicode.h>

#include "support/text.h"

namespace cordon {
namespace {

struct DiagnosticKind {
  std::string_view code;
  Severity severity;
  std::string_view text;
};

constexpr std::array kKinds = {
#define CORDON_DIAGNOSTIC(name, code, severity, text) \
  DiagnosticKind{code, Severity::severity, text},
#include "compiler/syntax/diagnostic_kinds.def"
#undef CORDON_DIAGNOSTIC
};

constexpr size_t kContextBytes = 100;  // How much of a long line is shown around the caret.
constexpr size_t kMaxArgumentBytes = 400;

size_t CharacterStart(std::string_view text, size_t at) {
  at = std::min(at, text.size());
  while (at > 0 && at < text.size() && (text[at] & 0xc0) == 0x80) --at;
  return at;
}

std::string Format(std::string_view text, std::initializer_list<std::string_view> arguments) {
  std::string message;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      message += text[i];
      continue;
    }
    const std::string_view argument = std::span(arguments)[text[++i] - '0'];
    message += argument.substr(0, CharacterStart(argument, kMaxArgumentBytes));
    if (argument.size() > kMaxArgumentBytes) message += "...";
  }
  return message;
}

// Like Printable, but backslashes stay single and tabs are spaces, so the line looks as written.
std::string AsWritten(std::string_view text) {
  std::string shown;
  while (true) {
    const size_t stop = text.find_first_of("\\\t");
    shown += Printable(text.substr(0, stop));
    if (stop == std::string_view::npos) return shown;
    shown += text[stop] == '\t' ? "  " : "\\";
    text.remove_prefix(stop + 1);
  }
}

size_t Width(const std::string& text) {
  const int width = llvm::sys::unicode::columnWidthUTF8(text);
  return width < 0 ? text.size() : width;
}

std::string_view LineOf(std::string_view text, uint32_t line) {
  for (; line > 1; --line) {
    const size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::vector<std::string_view> DiagnosticCodes() {
  std::vector<std::string_view> codes(kKinds.size());
  std::ranges::transform(kKinds, codes.begin(), &DiagnosticKind::code);
  return codes;
}

std::string_view SeverityName(Severity severity) {
  return severity == Severity::kError ? "error" : "warning";
}

std::string Listed(std::span<const std::string> items, std::string_view last) {
  if (items.size() < 2) return llvm::join(items, "");
  return llvm::join(items.first(items.size() - 1), ", ") + " " + std::string(last) + " " +
         items.back();
}

std::string QuotedChoices(std::span<const std::string_view> names) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), Quoted);
  return Listed(quoted, "or");
}

void Diagnostic::Suggest(std::string_view word, std::span<const std::string_view> candidates,
                         const std::string& otherwise) {
  if (code.empty()) return;  // It will not be shown, and the search is slow.
  const std::optional<std::string_view> nearest = Nearest(word, candidates);
  if (nearest) suggestion = *nearest;
  Hint(nearest ? "did you mean " + Quoted(*nearest) + "?" : otherwise);
}

void Diagnostic::Hint(const std::string& hint) {
  if (!hint.empty()) message += "; " + hint;
}

std::string Diagnostic::Render() const {
  const std::string_view line = source_line;
  const size_t caret = CharacterStart(line, span.column - 1);
  const size_t begin = CharacterStart(line, caret - std::min(caret, kContextBytes));
  const size_t end = CharacterStart(line, caret + kContextBytes);
  const std::string before =
      (begin > 0 ? "..." : "") + AsWritten(line.substr(begin, caret - begin));
  const std::string_view after = line.substr(caret, end - caret);
  const size_t marked = std::max<size_t>(Width(AsWritten(after.substr(0, span.length))), 1);
  return Printable(path) + ":" + std::to_string(span.line) + ":" + std::to_string(span.column) +
         ": " + std::string(SeverityName(severity)) + ": " + message + "\n" + before +
         AsWritten(after) + (end < line.size() ? "...\n" : "\n") + std::string(Width(before), ' ') +
         "^" + std::string(marked - 1, '~') + "\n";
}

uint32_t Diagnostics::AddFile(std::string path, std::string_view text) {
  files_.push_back({std::move(path), text});
  return files_.size() - 1;
}

std::string Diagnostics::Where(uint32_t file, uint32_t line) const {
  return Printable(files_[file].path) + ":" + std::to_string(line);
}

Diagnostic& Diagnostics::Report(const ast::Span& span, Diag kind,
                                std::initializer_list<std::string_view> arguments) {
  const DiagnosticKind& info = kKinds[static_cast<size_t>(kind)];
  if (info.severity == Severity::kError) ++errors_;
  discarded_ = {};
  std::string message = Format(info.text, arguments);
  // A parent's mistake is found once per child, and a condition's once per architecture.
  if (!seen_.emplace(span.file, span.line, span.column, message).second) return discarded_;
  if (static_cast<size_t>(std::ranges::count(shown_, info.severity, &Diagnostic::severity)) >=
      kMaxShown) {
    ++omitted_;
    return discarded_;
  }
  const File& file = files_[span.file];
  return shown_.emplace_back(Diagnostic{info.severity, info.code, file.path, span,
                                        std::move(message), "",
                                        std::string(LineOf(file.text, span.line))});
}

std::vector<Diagnostic> Diagnostics::Sorted() const {
  std::vector<Diagnostic> sorted = shown_;
  std::ranges::sort(sorted, {}, [](const Diagnostic& diagnostic) {
    const ast::Span& at = diagnostic.span;
    return std::tie(at.file, at.line, at.column, diagnostic.message);
  });
  return sorted;
}

}  // namespace cordon
