// A policy's syscall rules in Kafel, the language from which nsjail compiles its filter.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

// Kafel has no ranges of numbers, so x32's can be reached only by its DEFAULT. On x86-64 that
// kills, and each native number below this one is listed.
inline constexpr uint32_t kFirstUnlistedInKafel = 1024;

// Lines of a policy that gives what `spec` gives, but for numbers that are not listed, and for a
// foreign architecture, where Kafel kills only the thread. Fails if the filter could be too long.
llvm::Expected<std::vector<std::string>> KafelPolicy(const FilterSpec& spec);

}  // namespace cordon
