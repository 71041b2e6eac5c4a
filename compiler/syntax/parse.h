#pragma once

#include <optional>
#include <string_view>

#include "compiler/syntax/ast.h"
#include "compiler/syntax/diagnostics.h"

namespace cordon {

// Parses text that came from NormalizeText. A rule with a syntax error is reported and left out, so
// that the rest can be checked. There is no result if a whole declaration had to be left out.
std::optional<ast::File> Parse(std::string_view text, uint32_t file, Diagnostics& diags);

}  // namespace cordon
