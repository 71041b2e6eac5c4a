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
  std::string head;               // Its line, up to a brace or comment.
  std::string comment;            // The lines above it, or the end of its own.
  std::string_view builtin_text;  // Empty unless it is of the standard library.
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
