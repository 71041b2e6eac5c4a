// Our back end: a check of the architecture, one search tree over the syscall number, and a tree of
// argument tests under each call that has conditions. Use CompileFilter, which also proves it.
#pragma once

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

// Whether to bring hot calls that have conditions near the root. Only benchmarks turn this off.
enum class HotCalls { kFavoured, kIgnored };

llvm::Expected<BpfProgram> EmitOptimised(const FilterSpec& spec,
                                         HotCalls hot_calls = HotCalls::kFavoured);

}  // namespace cordon
