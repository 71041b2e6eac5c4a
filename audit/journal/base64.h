#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::audit {

// The standard alphabet, with padding.
std::string Base64(std::string_view bytes);

// Accepts only what Base64 writes, so that no two texts decode to the same bytes.
std::optional<std::string> DecodeBase64(std::string_view text);

}  // namespace cordon::audit
