#pragma once

#include "compiler/policy/filter_spec.h"

namespace cordon::enforcer {

// The build compiles this from gateway.cordon.
BpfProgram GatewayFilter();

}  // namespace cordon::enforcer
