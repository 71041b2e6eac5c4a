// The context in which a statement is checked: its file, that file's params, and the diagnostics.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include <llvm/ADT/StringRef.h>

#include "compiler/policy/policy.h"
#include "compiler/syntax/ast.h"
#include "compiler/syntax/diag.h"

namespace cordon::check {

// A string with its params substituted.
struct Expansion {
  std::string text;
  std::string glob;      // The text with a backslash before each character that must stay literal.
  bool pending = false;  // It holds "${name}" for a param that is still required.
};

enum class PathSyntax { kLiteral, kGlob };

// Drops `.` and repeated slashes. `..` stays, because what it means depends on the host's links.
Path SplitPath(std::string_view text);

// `path` as text, with each `..` taken to undo the name before it.
std::string LexicalForm(const Path& path);

// Each function reports what is wrong, and then returns nothing.
struct Scope {
  struct Declared {
    Param param;
    ast::Span span;
    std::optional<std::string> fallback;
  };

  Diagnostics& diags;
  std::string file;
  // The total bytes produced so far by expanding params and lists. All files share it.
  std::shared_ptr<size_t> expanded;
  std::map<std::string, Declared> params;
  bool of_ceiling = false;  // In a ceiling, nothing can give a required param a value.

  Origin OriginOf(const ast::Span& span) const { return {file, span.line, span.column}; }

  // Adds to `expanded`. False once that is past its limit.
  bool Spend(size_t bytes, const ast::Span& span) const;

  std::optional<Expansion> Expand(const ast::String& string) const;
  std::optional<Path> PathOf(const ast::String& string,
                             PathSyntax syntax = PathSyntax::kLiteral) const;

  // The text of `string`, if `valid` accepts it or a param in it is still required.
  std::optional<std::string> TextOf(const ast::String& string, bool (*valid)(llvm::StringRef),
                                    std::string_view what, std::string_view form) const;
  std::optional<std::string> DigestOf(const ast::String& string) const;

  // The place of `word` among `choices`.
  std::optional<size_t> Choose(const ast::Word& word, std::span<const std::string_view> choices,
                               std::string_view what) const;

  // Whether `word` can name an environment variable. `what` is for the message.
  bool CheckVariable(const ast::Word& word, std::string_view what) const;

  // Reports each option that is repeated or is not one of `allowed`.
  void CheckOptions(const ast::Statement& statement,
                    std::initializer_list<std::string_view> allowed) const;
};

}  // namespace cordon::check
