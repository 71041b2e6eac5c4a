// Formats a policy's text in the standard layout.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon {

inline constexpr size_t kMaxFormattedBytes = 1 << 20;  // The same limit as the checker's.

struct Formatted {
  std::optional<std::string> text;  // UTF-8. Absent if the file has a syntax error.
  std::string diagnostics;          // Rendered.
};

// `bytes` are as the file `name` was saved. It need not pass the checker. Lines end in CRLF if the
// first one did.
Formatted FormatPolicy(const std::string& name, std::string_view bytes);

// Replaces the content of a user's file. A link stays a link, and the file keeps its mode and, if
// the caller may give it, its owner.
llvm::Error RewritePolicyFile(const std::string& path, std::string_view text);

}  // namespace cordon
