#pragma once

#include <optional>
#include <string>

#include "audit/store/run_facts.h"
#include "compiler/policy/policy.h"

namespace cordon::enforcer {

// Lines for standard error if the command's name led to another program than it does in the
// caller's shell. Empty if the policy itself chooses the programs, with a PATH or a root.
std::string NoteSwappedProgram(const Policy& policy, const audit::RunStart& start,
                               const std::optional<audit::ExecutableFacts>& executed);

}  // namespace cordon::enforcer
