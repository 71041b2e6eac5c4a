// Lets a helper that parses hostile bytes confine itself, once it has opened what it needs.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon::enforcer {

// Closes all other descriptors. The standard streams become /dev/null.
void KeepOnlyDescriptors(std::vector<int> kept);

struct Confinement {
  std::string who;                    // For the error: "the gateway".
  std::vector<std::string> readable;  // The only files that it may open, and only to read them.
  // From CMake's cordon_filter. Empty for a helper whose sandbox has loaded its filter already.
  BpfProgram filter;
};

// The process also loses its capabilities, and other processes of its user cannot read its memory.
llvm::Error ConfineSelf(const Confinement& confinement);

}  // namespace cordon::enforcer
