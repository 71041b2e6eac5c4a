#pragma once

#include <optional>
#include <string>

#include "compiler/lsp/document.h"

namespace cordon::lsp {

struct Hover {
  std::string markdown;
  Range range;
};

std::optional<Hover> HoverAt(const Document& document, size_t offset, const FileReader& read);

}  // namespace cordon::lsp
