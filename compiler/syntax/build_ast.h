#pragma once

#include "compiler/syntax/diagnostics.h"
#include "compiler/syntax/tokens.h"

namespace cordon::syntax {

// `tree` has no syntax errors.
ast::File BuildAst(Parser::FileContext& tree, const TokenReader& reader, Diagnostics& diags);

}  // namespace cordon::syntax
