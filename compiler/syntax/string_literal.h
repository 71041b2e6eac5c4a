#pragma once

#include <string_view>

#include "compiler/syntax/ast.h"
#include "compiler/syntax/diagnostics.h"

namespace cordon {

// Splits a string token, quotes included, into text, escapes and params.
ast::String ParseString(std::string_view token, const ast::Span& span, Diagnostics& diags);

// A string token that stands for `text`, and is no pattern or param.
std::string StringLiteral(std::string_view text, std::string_view special = "\\\"$*?[]{}\n");

// Whether `name` is letters, digits and underscores, and does not start with a digit.
bool IsIdentifier(std::string_view name);

}  // namespace cordon
