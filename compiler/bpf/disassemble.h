// Prints a filter for a person to read.
#pragma once

#include <string>

#include "compiler/policy/filter_spec.h"

namespace cordon {

// One line for each instruction, with comments that name the syscalls, the arguments and the rules
// behind it. `program` is what CompileFilter made of `spec`, with either back end.
std::string Disassemble(const BpfProgram& program, const FilterSpec& spec);

}  // namespace cordon
