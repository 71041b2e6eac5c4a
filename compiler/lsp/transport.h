// The Language Server Protocol's framing: headers, a blank line, and Content-Length bytes.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon::lsp {

// Empty at the end of the input. After an error, the next message cannot be found.
llvm::Expected<std::optional<std::string>> ReadMessage(std::FILE* input);

llvm::Error WriteMessage(int output, std::string_view body);

}  // namespace cordon::lsp
