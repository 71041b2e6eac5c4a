#pragma once

#include "compiler/check/scope.h"
#include "compiler/check/source_set.h"

namespace cordon::check {

// Checks the names, paths and hosts in the main file's `test` blocks. It does not run them, and
// says so if `warn`.
void CheckTests(const SourceSet& sources, const Scope& scope, bool warn);

}  // namespace cordon::check
