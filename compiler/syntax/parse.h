#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/syntax/ast.h"
#include "compiler/syntax/diagnostics.h"

namespace cordon {

// Parses text that came from NormalizeText. A rule with a syntax error is reported and left out, so
// that the rest can be checked. There is no result if a whole declaration had to be left out.
std::optional<ast::File> Parse(std::string_view text, uint32_t file, Diagnostics& diags);

// What the grammar accepts after some text.
struct Continuations {
  std::vector<std::string_view> keywords;  // Empty where they would only be names.
  bool name = false;
};

// Nothing, if `start` has a syntax error before its end.
Continuations WhatMayFollow(std::string_view start);

}  // namespace cordon
