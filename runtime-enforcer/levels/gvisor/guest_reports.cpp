#include "runtime-enforcer/levels/gvisor/guest_reports.h"

#include <sys/wait.h>

#include "runtime-enforcer/monitor/attribution.h"

namespace cordon::enforcer::gvisor {

GuestReports::GuestReports(Parts parts)
    : parts_(std::move(parts)),
      calls_(parts_.context, parts_.tracee, parts_.observer, parts_.reply) {
  if (parts_.pids_limit)
    pids_.emplace("pids", audit::EventVerdict::kDeny, *parts_.pids_limit, audit::Basis::kGuest);
}

llvm::Error GuestReports::Take(ToMonitor& message) {
  return kFromInit.Dispatch(stage_, message, [this](auto& each) { return On(each); });
}

llvm::Error GuestReports::On(Started started) {
  parts_.context.log.set_command(started.pid);
  return llvm::Error::success();
}

llvm::Error GuestReports::On(FileTooLarge hit) {
  return TellOfHit(parts_.context.session, &HitWatcher::OnFileTooLarge, {.call = hit.call});
}

llvm::Error GuestReports::On(ForkRefused hit) {
  return pids_ ? pids_->Add(parts_.context.session, 1, {.call = hit.call}) : llvm::Error::success();
}

llvm::Error GuestReports::On(Suspended /*suspended*/) {
  parts_.on_suspended();
  return llvm::Error::success();
}

llvm::Error GuestReports::On(Failure failure) {
  outcome_ = parts_.command.OutcomeOf(failure);
  return llvm::Error::success();
}

llvm::Error GuestReports::On(Ended ended) {
  using audit::OutcomeKind;
  const int signal = WTERMSIG(ended.status);
  const std::string& killer = parts_.context.log.command_killed_by();
  if (WIFEXITED(ended.status)) {
    outcome_ = {OutcomeKind::kExited, WEXITSTATUS(ended.status)};
  } else if (killer.empty()) {
    outcome_ = {OutcomeKind::kSignaled, 128 + signal, signal};
  } else {
    outcome_ = {OutcomeKind::kPolicyKill, 128 + signal, signal,
                "the command was killed at " + killer};
  }
  return llvm::Error::success();
}

llvm::Error GuestReports::Flush() {
  return pids_ ? pids_->Flush(parts_.context.session) : llvm::Error::success();
}

std::string GuestReports::Summary() const {
  return pids_ ? pids_->Summary("refused", "process or thread", "processes or threads") : "";
}

}  // namespace cordon::enforcer::gvisor
