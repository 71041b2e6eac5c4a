// The files that make up a policy, parsed, and the policies that they declare.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/check/load.h"
#include "compiler/policy/policy.h"
#include "compiler/syntax/ast.h"
#include "compiler/syntax/diagnostics.h"

namespace cordon::check {

inline constexpr size_t kMaxSourceBytes = 1 << 20;  // The limit for all files together.

// Its index is also its number in Diagnostics.
struct Source {
  SourceFile content;
  std::string path;  // As typed, or beside the path of the file that uses it.
  ast::File syntax;
  std::map<size_t, ast::Span> uses;
};

struct DeclaredPolicy {
  const ast::Statement* statement;
  size_t file;
  std::vector<size_t> parents;  // Leaves out unknown parents, and those that would form a cycle.
  std::vector<std::pair<size_t, ast::Span>> ceilings;

  const ast::Word& name() const { return statement->words.front(); }
};

class SourceSet {
 public:
  // If `embedded` is not null, every file comes from it, including the standard library.
  SourceSet(Diagnostics& diags, const std::vector<SourceFile>* embedded, const LoadOptions& options)
      : diags_(diags), embedded_(embedded), options_(options) {}

  // Loads the main file and everything it needs. Returns false if checking cannot continue.
  bool Load(const std::string& path, std::string_view bytes);

  const std::deque<Source>& files() const { return files_; }
  const std::vector<DeclaredPolicy>& policies() const { return policies_; }

  // The policy that `name` means in `file`. Reports an unknown one.
  std::optional<size_t> Find(const ast::Word& name, size_t file) const;

  ast::Span SpanOf(const Origin& origin) const;
  // Like the above, but for a default or a standard library rule it returns the span of `policy`'s
  // name.
  ast::Span OwnSpanOf(const Origin& origin, const Policy& policy) const;
  std::string Where(const Origin& origin) const;

 private:
  void Add(SourceFile content, const std::string& path);
  void Declare(size_t file);
  void Use(size_t file, const ast::String& target);
  void AddStd(const std::string& name);
  std::optional<size_t> FileNamed(std::string_view name) const;
  void RefuseUseCycles();
  void LinkParents();
  void LinkCeilings();

  Diagnostics& diags_;
  const std::vector<SourceFile>* embedded_;
  const LoadOptions& options_;
  std::deque<Source> files_;  // A deque, because diagnostics and policies point into it.
  std::vector<DeclaredPolicy> policies_;
  size_t bytes_ = 0;
  bool complete_ = true;
};

}  // namespace cordon::check
