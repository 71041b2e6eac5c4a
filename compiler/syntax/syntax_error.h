#pragma once

#include <vector>

#include "compiler/syntax/diagnostics.h"
#include "compiler/syntax/tokens.h"

namespace cordon::syntax {

// Where the parser gave up, and what it expected there.
struct Failure {
  const antlr4::Token* token;
  antlr4::misc::IntervalSet expected;
  const antlr4::dfa::Vocabulary& vocabulary;
};

// The bytes of the statement that holds a syntax error.
struct BadStatement {
  size_t begin = 0;
  size_t end = 0;       // Equal to `begin` if parsing cannot go on.
  bool nested = false;  // Whether it is inside braces.
};

// Reports `failure` in the author's terms.
BadStatement ExplainFailure(const Failure& failure, const std::vector<antlr4::Token*>& tokens,
                            const TokenReader& reader, Diagnostics& diags);

}  // namespace cordon::syntax
