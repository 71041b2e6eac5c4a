// The conditions of syscall rules.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "compiler/policy/syscall_rules.h"
#include "compiler/syntax/ast.h"
#include "compiler/syntax/diagnostics.h"

namespace cordon::check {

// There is a result only if the condition has a meaning for each of `syscalls`, on each
// architecture that has the call.
std::optional<Condition> CheckCondition(const ast::Expression& expression,
                                        std::span<const std::string_view> syscalls,
                                        Diagnostics& diags);

// A constant on its own.
std::optional<Value> CheckConstant(const ast::Expression& expression, Diagnostics& diags);

}  // namespace cordon::check
