#include "runtime-enforcer/monitor/interceptor.h"

#include "runtime-enforcer/monitor/guards.h"

namespace cordon::enforcer {

llvm::Error InterceptContext::Ask(pid_t thread, const SyscallProbe& probe, const Decision& decision,
                                  std::function<llvm::Error(int error)> act) const {
  // An approval cannot override a guard.
  if (const SyscallRule* const guard = MatchingGuard(spec, probe);
      guard != nullptr && guard->verdict.action != Action::kTrace) {
    CORDON_TRY(log.Record(thread, probe, {guard->verdict, Decision::Reason::kGuard, guard}));
    return act(guard->verdict.error);
  }
  // The thread may be gone by the time of the answer.
  const StoppedCall call = log.Describe(thread, probe, decision);
  audit::Event question = call.event;
  question.verdict.reset();
  std::erase_if(question.details, [](const audit::Detail& detail) {
    return detail.name == "errno" || detail.name == "fix";
  });
  return session.Ask({question, [&log = log, call, question, act = std::move(act)](bool allow) {
                        StoppedCall answered = call;
                        if (allow) {
                          answered.event = question;
                          answered.event.verdict = audit::EventVerdict::kAllow;
                          answered.decision.verdict.action = Action::kLog;
                        }
                        if (llvm::Error error = log.Record(std::move(answered))) return error;
                        return act(allow ? 0 : EPERM);
                      }});
}

}  // namespace cordon::enforcer
