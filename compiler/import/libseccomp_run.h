// Has libseccomp build the filter for one syscall's clauses.
#pragma once

#include <bitset>
#include <optional>
#include <span>

#include "compiler/import/profile.h"
#include "compiler/policy/filter_spec.h"

namespace cordon::import {

inline constexpr size_t kMaxLibseccompClauses = 64;

struct Answer {
  Args args;
  uint32_t returned;
};

struct LibseccompResult {
  BpfProgram program;
  std::bitset<kMaxLibseccompClauses> refused;  // The clauses that libseccomp rejected.

  // A call that the filter answers differently from the first of `clauses` that matches it. Empty
  // if it is proved that there is none, and an error if that cannot be decided.
  llvm::Expected<std::optional<Answer>> Difference(const Verdict& fallback,
                                                   std::span<const Clause> clauses) const;
};

// What its filter returns for `verdict`.
uint32_t LibseccompReturn(const Verdict& verdict);

// Empty if there are too many clauses, or if libseccomp fails, crashes or does not finish.
std::optional<LibseccompResult> RunLibseccomp(const Verdict& fallback,
                                              std::span<const Clause> clauses);

}  // namespace cordon::import
