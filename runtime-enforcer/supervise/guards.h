// The enforcer's filter: the policy's rules, plus the few calls that would undo the monitor.
#pragma once

#include <string_view>

#include "compiler/policy/filter_spec.h"

namespace cordon::enforcer {

FilterSpec EnforcerFilter(const SyscallRules& rules, FilterMode mode);

// Why the guard on a syscall exists, for a person.
std::string_view GuardReason(std::string_view syscall);

}  // namespace cordon::enforcer
