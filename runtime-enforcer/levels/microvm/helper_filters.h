// The seccomp filters of the two programs that face a guest. The build compiles them from
// porter.cordon and vmm.cordon.
#pragma once

#include "compiler/policy/filter_spec.h"

namespace cordon::enforcer {

BpfProgram PorterFilter();
BpfProgram VmmFilter();

}  // namespace cordon::enforcer
