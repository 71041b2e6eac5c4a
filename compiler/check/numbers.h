// Numbers and units. Each function reports what is wrong, and then returns nothing.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/syntax/ast.h"
#include "compiler/syntax/diagnostics.h"

namespace cordon::check {

struct Integer {
  uint64_t bits = 0;  // In two's complement.
  bool negative = false;
};

// Decimal, or with 0x, 0o or 0b before it.
std::optional<Integer> ParseInteger(const ast::Word& word, Diagnostics& diags);

std::optional<uint64_t> ParseCount(const ast::Word& word, uint64_t most, Diagnostics& diags,
                                   uint64_t least = 1);

template <uint64_t kMost>
std::optional<uint64_t> ParseCountUpTo(const ast::Word& word, Diagnostics& diags) {
  return ParseCount(word, kMost, diags);
}

std::optional<uint64_t> ParseBytes(const ast::Word& word, Diagnostics& diags);
std::optional<uint64_t> ParseBytesOrZero(const ast::Word& word, Diagnostics& diags);
std::optional<uint64_t> ParseMilliseconds(const ast::Word& word, Diagnostics& diags);
std::optional<uint64_t> ParseMillicores(const ast::Word& word, Diagnostics& diags);

}  // namespace cordon::check
