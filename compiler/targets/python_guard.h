// The Python module that enforces a policy's `python` section: cordon_guard.py with the rules in
// it. The target `restricted-python` writes it, and `cordon run` runs the command's source through
// it.
#pragma once

#include <span>
#include <string>

#include "compiler/policy/runtime_rules.h"
#include "support/error.h"

namespace cordon {

// Fails on a grant that would undo the other rules, such as `allow builtin eval`.
llvm::Expected<std::string> PythonGuardModule(std::span<const PythonRule> rules);

// The first grant that may give the code a way to files, the network, variables or other programs,
// or null. Every grant counts unless it is known to be pure computation.
const PythonRule* FirstGrantReachingHost(std::span<const PythonRule> rules);

// "`allow import os` at FILE:LINE".
std::string DescribeGrant(const PythonRule& rule);

}  // namespace cordon
