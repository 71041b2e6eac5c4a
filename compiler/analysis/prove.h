// Proves that a BPF program returns what a FilterSpec says, for every `seccomp_data`.
//
// The inputs fall into classes: one for each syscall number in our table, and a few for the newer
// numbers, x32 and foreign architectures. In each class, the program and the rules are both turned
// into decision diagrams, which are equal exactly if the two agree. Nothing here knows how the
// program was made.
#pragma once

#include <optional>

#include "compiler/analysis/rule_diagram.h"
#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

struct Counterexample {
  DataWords input;
  uint32_t expected;
  uint32_t returned;
};

// Empty if the program is right. An error if it is malformed, or if the budget does not suffice.
llvm::Expected<std::optional<Counterexample>> FindCounterexample(const BpfProgram& program,
                                                                 const FilterSpec& spec,
                                                                 StepBudget budget = {});

// Like FindCounterexample, but a counterexample is an error that spells out the call.
llvm::Error ProveFilter(const BpfProgram& program, const FilterSpec& spec);

// "allow", "errno EPERM": a SECCOMP_RET_* value, for a person.
std::string DescribeReturn(uint32_t value);

}  // namespace cordon
