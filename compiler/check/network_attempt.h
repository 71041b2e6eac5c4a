// The attempts on the network that a `test` block or `cordon explain` spells.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/check/scope.h"
#include "compiler/policy/expectation.h"

namespace cordon::check {

// Each returns why `text` is not what it should be, or nothing if it is.
std::string_view SetEndpoint(llvm::StringRef text, uint16_t port, Attempt& attempt);
std::string_view SetUrl(llvm::StringRef text, Attempt& attempt);

// The text of a test's string. Empty while a param in it is still required, which is an error if
// the test is `to_run`.
std::optional<std::string> CheckTestString(const ast::String& string, const Scope& scope,
                                           bool to_run);

// One expectation, without its verdict, for each URL and name of a `fetch`, `push`, `delete` or
// `tool`.
std::vector<Expectation> CheckOperations(const ast::Statement& probe, const Scope& scope,
                                         bool to_run);

// Gives each attempt the `after read`, `upload` and `rate` of `line`.
void CheckCircumstances(const ast::Statement& line, const Scope& scope, bool to_run,
                        std::span<Expectation> expectations);

}  // namespace cordon::check
