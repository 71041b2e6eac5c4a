#include "runtime-enforcer/monitor/outcome.h"

#include <sys/wait.h>

#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/sandbox/sandbox.h"

namespace cordon::enforcer {

audit::Outcome BrokenRun(std::string message) {
  return {audit::OutcomeKind::kError, kExitCannotGoOn, {}, std::move(message)};
}

audit::Outcome OutcomeOf(const std::optional<Message>& last, const LaunchSpec& launch,
                         const std::string& killer) {
  using audit::OutcomeKind;
  if (!last) return BrokenRun("the sandbox's init was killed");
  if (last->kind == Message::Kind::kTimedOut) {
    return {OutcomeKind::kTimeLimit,
            kExitTimeLimit,
            {},
            "the run reached its time limit and was ended"};
  }
  if (last->kind != Message::Kind::kEnded) {
    const LaunchFailure& failure = last->failure;
    if (failure.step != LaunchStep::kFindCommand && failure.step != LaunchStep::kExecute) {
      return BrokenRun(Explain(failure, launch));
    }
    return {OutcomeKind::kNotStarted,
            failure.error == ENOENT ? kExitNotFound : kExitCannotExecute,
            {},
            Explain(failure, launch)};
  }
  const int status = last->value;
  if (WIFEXITED(status)) return {OutcomeKind::kExited, WEXITSTATUS(status)};
  const int signal = WTERMSIG(status);
  if (killer.empty()) return {OutcomeKind::kSignaled, 128 + signal, signal};
  return {OutcomeKind::kPolicyKill, 128 + signal, signal, "the command was killed at " + killer};
}

}  // namespace cordon::enforcer
