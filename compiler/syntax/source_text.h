// Turns a file's bytes into the text that is parsed.
#pragma once

#include <string>
#include <string_view>

#include "compiler/syntax/diagnostics.h"

namespace cordon {

// Drops a byte order mark, converts UTF-16 that has one, and ends each line with a line feed, so
// that a policy has the same text and digest however it was saved.
std::string NormalizeText(std::string_view bytes);

// Whether `text` is UTF-8 without characters that hide or reorder text. Reports the first that is
// not.
bool ValidateText(std::string_view text, uint32_t file, Diagnostics& diags);

// Reports a curly quote that was meant to close the token `string`, if there is one. Taken as text,
// it would make one path of two.
bool ReportCurlyQuote(std::string_view string, ast::Span span, Diagnostics& diags);

// The character that `text` starts with, as "'x'" or "U+00A0", with advice if it is a common
// mistake.
std::string DescribeCharacter(std::string_view text);

}  // namespace cordon
