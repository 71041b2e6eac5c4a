// Collects a policy's errors and warnings while checking continues, and shows each with its source
// line.
#pragma once

#include <initializer_list>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "compiler/syntax/ast.h"

namespace cordon {

enum class Severity { kWarning, kError };

enum class Diag;  // Listed in diag.h.

std::vector<std::string_view> DiagnosticCodes();
std::string_view SeverityName(Severity severity);

struct Diagnostic {
  Severity severity = Severity::kError;
  std::string_view code;
  std::string path;  // As the user typed it.
  ast::Span span;
  std::string message;     // Safe to print.
  std::string suggestion;  // What may have been meant in place of `span`, if anything.
  std::string source_line;

  // Adds "; did you mean …?" if a candidate is close to `word`, and else "; " and `otherwise`.
  void Suggest(std::string_view word, std::span<const std::string_view> candidates,
               const std::string& otherwise = "");
  void Hint(const std::string& hint);

  // "file:line:col: error: message", the source line, and a caret.
  std::string Render() const;
};

// "a, b or c", with `last` before the last.
std::string Listed(std::span<const std::string> items, std::string_view last);
std::string QuotedChoices(std::span<const std::string_view> names);

class Diagnostics {
 public:
  static constexpr size_t kMaxShown = 100;  // The limit for each severity.

  // `text` must outlive this.
  uint32_t AddFile(std::string path, std::string_view text);

  // "path:line", for a message that points at a second place.
  std::string Where(uint32_t file, uint32_t line) const;

  // The result is valid until the next report. The caller makes `arguments` printable.
  Diagnostic& Report(const ast::Span& span, Diag kind,
                     std::initializer_list<std::string_view> arguments = {});

  size_t error_count() const { return errors_; }
  size_t omitted() const { return omitted_; }

  // By file and position.
  std::vector<Diagnostic> Sorted() const;

 private:
  struct File {
    std::string path;
    std::string_view text;
  };

  std::vector<File> files_;
  std::vector<Diagnostic> shown_;
  std::set<std::tuple<uint32_t, uint32_t, uint32_t, std::string>> seen_;
  Diagnostic discarded_;
  size_t errors_ = 0;
  size_t omitted_ = 0;
};

}  // namespace cordon
