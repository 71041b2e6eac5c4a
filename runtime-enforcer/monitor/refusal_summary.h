// The lines on standard error that say, at the end of a run, what was refused.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cordon::enforcer {

struct RefusedKind {
  std::string what;  // Already safe to print.
  uint64_t count = 0;
  std::string remedy;
};

// Gives the total, as in "cordon: refused 2 calls", and then the first few of `kinds`. `one` and
// `many` are the noun's two forms. Empty if `kinds` is.
std::string SummariseRefusals(const char* one, const char* many,
                              const std::vector<RefusedKind>& kinds);

}  // namespace cordon::enforcer
