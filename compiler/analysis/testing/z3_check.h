// A second opinion on the prover's question, from an SMT solver.
#pragma once

#include "compiler/policy/filter_spec.h"

namespace cordon::testing {

// Whether `program` returns what `spec` says on every input. It must pass CheckReadable.
bool Z3FindsEqual(const BpfProgram& program, const FilterSpec& spec);

}  // namespace cordon::testing
