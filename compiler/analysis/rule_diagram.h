// Turns the rules of one syscall into decision diagrams, and looks for an order of bits under which
// those stay small.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/analysis/diagram.h"
#include "compiler/policy/evaluate.h"

namespace cordon {

inline constexpr unsigned kNumberWord = 0;
inline constexpr unsigned kArchWord = 1;
inline constexpr unsigned kFirstArgWord = 4;

using RuleList = std::vector<const SyscallRule*>;

// The arguments for which `rule` matches, and for which any of `rules` does.
Diagrams::Id MatchDiagram(Diagrams& diagrams, Arch arch, const SyscallRule& rule);
Diagrams::Id MatchDiagram(Diagrams& diagrams, Arch arch, std::span<const SyscallRule* const> rules);

// The steps that one whole analysis may take. The default is about a second's work.
struct StepBudget {
  size_t left = 4'000'000;

  // False if there were not that many.
  bool Spend(size_t steps) {
    const bool enough = left >= steps;
    left = enough ? left - steps : 0;
    return enough;
  }
};

// Runs `work` on fresh diagrams, under one order of bits after another, until it ends without
// exhausting them. `rules` are those that it will ask about. False if no order was good enough.
bool WithDiagrams(Arch arch, const RuleList& rules, StepBudget& budget,
                  llvm::function_ref<void(Diagrams&)> work);

SyscallProbe ToProbe(const DataWords& data);

// "socket(2, 1, 0)", as a policy's test would spell it.
std::string DescribeCall(Arch arch, const SyscallProbe& probe);

}  // namespace cordon
