// Turns the last message of a sandbox's init into the outcome that is recorded for the run.
#pragma once

#include <optional>
#include <string>

#include "audit/store/run_facts.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/launch_spec.h"

namespace cordon::enforcer {

// The outcome of a run that ended because Cordon itself failed.
audit::Outcome BrokenRun(std::string message);

// `killer` is the rule that killed the command, or is empty.
audit::Outcome OutcomeOf(const std::optional<Message>& last, const LaunchSpec& launch,
                         const std::string& killer);

}  // namespace cordon::enforcer
