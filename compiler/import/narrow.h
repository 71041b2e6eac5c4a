// Narrows a profile from the semantics of its source tool to what a policy can express.
#pragma once

#include "compiler/import/profile.h"

namespace cordon::import {

// The width of argument `index`. An index beyond the call's arguments has 64 bits.
ArgWidth WidthOf(Arch arch, std::string_view syscall, unsigned index);

// Turns the two verdicts that a policy cannot give, a listener's and errno 0, into ENOSYS.
void NarrowVerdicts(Profile& profile);

// Cuts every test to its argument's width, and removes the tests and clauses that then decide
// nothing. Warns where bits above that width could evade the source's rules.
void NarrowToKernelWidths(Profile& profile, Arch arch, Warnings& warnings);

}  // namespace cordon::import
