// The reference back end. Use CompileFilter, which also proves what it emits.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "compiler/bpf/call_table.h"
#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

// The arguments whose bits under `mask` are `bits`.
struct ArgumentPattern {
  std::array<uint64_t, 6> mask{};
  std::array<uint64_t, 6> bits{};
};

struct PatternRule {
  ArgumentPattern pattern;
  uint32_t value;
};

// No two of one call overlap, so their order means nothing.
using PatternRules = std::vector<PatternRule>;

// The rules for the arguments on which a call does not return `fallback`. Empty if there would be
// too many.
std::optional<PatternRules> PatternRulesOf(const CallTable& table, uint32_t number,
                                           uint32_t fallback);

// What libseccomp makes of `calls`, which has the rules for each number of `table`.
llvm::Expected<BpfProgram> EmitWithLibseccomp(const CallTable& table, Arch arch, uint32_t fallback,
                                              const std::vector<PatternRules>& calls);

llvm::Expected<BpfProgram> EmitWithLibseccomp(const FilterSpec& spec);

}  // namespace cordon
