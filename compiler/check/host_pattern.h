#pragma once

#include <optional>

#include "compiler/check/scope.h"
#include "compiler/policy/network_rules.h"

namespace cordon::check {

// A name, wildcard, address or block, with its ports. Reports what is wrong with it.
std::optional<HostPattern> CheckHost(const ast::String& string, const Scope& scope);

}  // namespace cordon::check
