// The lines in the braces after a host, and those of the `mcp` section.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/check/scope.h"

namespace cordon::check {

// Sets the `http` and `operations` of `host`.
void CheckBlock(const ast::Statement& rule, const Scope& scope, HostRule& host);

std::optional<Operation::Kind> OperationKindOf(std::string_view verb);

// Why no ref or tool could have a name that `glob` matches. Empty if one could.
std::string_view WhyNoSuchName(Operation::Kind kind, llvm::StringRef glob);

}  // namespace cordon::check
