// Host rules as the fields of a message, for a reload.
#pragma once

#include <vector>

#include "compiler/policy/network_rules.h"
#include "runtime-enforcer/os/wire.h"

namespace cordon::enforcer {

void AppendHostRules(Fields& fields, const std::vector<HostRule>& rules);

// Meaningless unless `reader` is ok afterwards.
std::vector<HostRule> ReadHostRules(FieldReader& reader);

}  // namespace cordon::enforcer
