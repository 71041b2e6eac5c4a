// Where policies and params are declared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/lsp/document.h"

namespace cordon::lsp {

struct Declaration {
  std::string name;
  std::string path;  // For the standard library, the file's name alone.
  Range range;
  std::string head;               // The declaration's line, up to a brace or comment.
  std::string comment;            // The comment above it, or at the end of its line.
  std::string_view builtin_text;  // Empty unless it is in the standard library.
};

// The policies that `document` can name: its own, those of the files that it uses, and std.*.
std::vector<Declaration> VisiblePolicies(const Document& document, const FileReader& read);

std::vector<Declaration> Params(const Document& document);

// What the policy's name, the `${param}` or the path after `use` at `offset` refers to.
std::optional<Declaration> FindDefinition(const Document& document, size_t offset,
                                          const FileReader& read);

// A file that an editor can open for `declaration`. The standard library is copied to the cache.
llvm::Expected<std::string> OpenablePath(const Declaration& declaration);

}  // namespace cordon::lsp
