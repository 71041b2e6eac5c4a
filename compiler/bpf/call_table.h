// A FilterSpec rearranged for a back end: for each syscall number, a list in which the first
// formula that holds gives the return value. The order encodes precedence and guards.
#pragma once

#include <vector>

#include "compiler/bpf/formula.h"
#include "compiler/policy/filter_spec.h"

namespace cordon {

struct Clause {
  Formulas::Id when;
  uint32_t value;
};

// Only the last clause is Formulas::kTrue.
using Clauses = std::vector<Clause>;

struct CallTable {
  explicit CallTable(const FilterSpec& spec);

  Formulas formulas;
  std::vector<Clauses> calls;  // By number, up to the last that we know.
  uint32_t newer;              // The return value for native numbers beyond `calls`.
  uint32_t foreign;            // What x32 numbers and other architectures return.
};

}  // namespace cordon
