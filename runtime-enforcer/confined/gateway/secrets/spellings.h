// The escapes with which servers write one byte in URLs, JSON, HTML and string literals.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::enforcer {

// Every escape begins with one of these.
inline constexpr std::string_view kEscapeStarts = "%\\&";

// For '/', these include "%2F", "\/", "\u002f" and "&#47;". Punctuation also has the escapes that
// two encoders make in turn, such as "%252F".
const std::vector<std::string>& EscapesOf(uint8_t byte);

// Escapes every byte other than letters, digits and "-._~".
std::string PercentEncode(std::string_view bytes);

// Reads a name or a value of a query, in which '+' is a space. A broken escape stays as it is.
std::string DecodeQueryPart(std::string_view text);

}  // namespace cordon::enforcer
