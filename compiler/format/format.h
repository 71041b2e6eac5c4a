// Formats a policy's text in the standard layout.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon {

inline constexpr size_t kMaxFormattedBytes = 1 << 20;  // The same limit as the checker's.

struct Formatted {
  std::optional<std::string> text;  // UTF-8. Absent if the file has a syntax error.
  std::string diagnostics;          // Rendered.
};

// `bytes` are as the file `name` was saved. It need not pass the checker. Lines end in CRLF if the
// first one did.
Formatted FormatPolicy(const std::string& name, std::string_view bytes);

}  // namespace cordon
