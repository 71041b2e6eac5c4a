#pragma once

#include <string>
#include <vector>

#include "compiler/lsp/document.h"

namespace cordon::lsp {

struct Completion {
  // The protocol's CompletionItemKind.
  enum class Kind : uint8_t {
    kFunction = 3,
    kVariable = 6,
    kModule = 9,
    kKeyword = 14,
    kConstant = 21
  };

  std::string label;
  Kind kind;
  std::string detail;
};

struct Completions {
  Range replaced;
  std::vector<Completion> items;  // The likeliest first. The editor filters them by what is typed.
};

Completions Complete(const Document& document, size_t offset, const FileReader& read);

}  // namespace cordon::lsp
