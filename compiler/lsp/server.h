// A language server for policy files. It answers one message at a time, in order.
#pragma once

#include <cstdio>

#include "support/error.h"

namespace cordon::lsp {

// Serves until `exit` or the end of `input`. Returns whether `shutdown` came first.
llvm::Expected<bool> Serve(std::FILE* input, int output);

}  // namespace cordon::lsp
