#pragma once

#include "compiler/check/scope.h"
#include "compiler/policy/expectation.h"

namespace cordon::check {

// The caller fills in the result's subject. With `to_run`, a param that is still required is an
// error.
PolicyTest CheckTest(const ast::Statement& test, const Scope& scope, bool to_run);

}  // namespace cordon::check
