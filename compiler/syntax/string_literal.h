#pragma once

#include <string_view>

#include "compiler/syntax/ast.h"
#include "compiler/syntax/diagnostics.h"

namespace cordon {

// Splits a string token, quotes included, into text, escapes and params.
ast::String ParseString(std::string_view token, const ast::Span& span, Diagnostics& diags);

// Whether `name` is letters, digits and underscores, and does not start with a digit.
bool IsIdentifier(std::string_view name);

}  // namespace cordon
