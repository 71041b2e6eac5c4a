// A policy's syscall rules in Kafel, the language from which nsjail compiles its filter.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

// Kafel has no number ranges, so only its DEFAULT can match x32 calls. On x86-64 the DEFAULT
// therefore kills, and each native number below this one is listed.
inline constexpr uint32_t kFirstUnlistedInKafel = 1024;

// Returns the lines of a Kafel policy with the same verdicts as `spec`. They differ only for
// unlisted numbers, and for a foreign architecture, where Kafel kills only the thread. Fails if the
// filter could be too long.
llvm::Expected<std::vector<std::string>> KafelPolicy(const FilterSpec& spec);

}  // namespace cordon
