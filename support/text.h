// Small questions about text, and showing other people's text to a person.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cordon {

// For llvm::StringRef, whose own methods have different names before and after LLVM 16.
constexpr bool StartsWith(std::string_view text, std::string_view prefix) {
  return text.starts_with(prefix);
}
constexpr bool EndsWith(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix);
}

// Safe on one line of a terminal, with no byte lost: backslashes, control characters, marks that
// reorder text and bytes that are not UTF-8 become escapes such as \n and \x1b.
std::string Printable(std::string_view bytes);

// The same, but backslashes stay single. It is for text that the user may paste into a policy.
std::string Pasteable(std::string_view bytes);

// Printable, between single quotes.
std::string Quoted(std::string_view bytes);

bool IsUtf8(std::string_view bytes);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> Nearest(std::string_view word,
                                        std::span<const std::string_view> candidates);

}  // namespace cordon
