// The enforcer's filter: the policy's rules, plus the few calls that would undo the monitor.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/policy/filter_spec.h"

namespace cordon::enforcer {

// A guard whose verdict is kTrace stops a call for the monitor to look at, and does not refuse it.
// `more` are a level's own guards, with the refusing ones first.
FilterSpec EnforcerFilter(const SyscallRules& rules, FilterMode mode,
                          std::vector<SyscallRule> more = {});

// The first guard that matches a native call, whatever the policy says of it.
const SyscallRule* MatchingGuard(const FilterSpec& spec, const SyscallProbe& probe);

// Like GrantOf, but `ask` counts too: a call that someone may approve needs the same precautions.
std::optional<Origin> GrantOrAskOf(const SyscallRules& rules, std::string_view syscall);

// Conditions on the argument at `index`.
using SharedCondition = std::shared_ptr<const Condition>;
SharedCondition AnyFlag(unsigned index, uint64_t flags);
SharedCondition OneOf(unsigned index, std::initializer_list<uint64_t> values,
                      std::optional<uint64_t> mask = std::nullopt);
SharedCondition Negated(const SharedCondition& condition);
SharedCondition Either(const SharedCondition& one, const SharedCondition& other);
SharedCondition Both(const SharedCondition& one, const SharedCondition& other);

// Why the guard on a syscall exists, for a person.
std::string_view GuardReason(std::string_view syscall);

}  // namespace cordon::enforcer
