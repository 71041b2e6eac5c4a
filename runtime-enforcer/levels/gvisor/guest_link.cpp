#include "runtime-enforcer/levels/gvisor/guest_link.h"

#include <fcntl.h>

#include <array>

#include "runtime-enforcer/levels/gvisor/outer_sandbox.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/sandbox/channel.h"

namespace cordon::enforcer::gvisor {
namespace {

using audit::Outcome;
using audit::OutcomeKind;

// Enough for the plan, and a reply for each thread that gVisor can have.
constexpr size_t kMaxQueuedBytes = 32 << 20;

}  // namespace

void GuestLink::Attach(Sandbox& sandbox, const InterceptContext& context, Observer& observer) {
  sandbox_ = &sandbox;
  session_ = &context.session;
  reports_.emplace(GuestReports::Parts{context, tracee_, observer, command_, pids_limit_,
                                       [this](Reply reply) { return link_->Post(reply); },
                                       [this] { on_suspended(); }});
}

llvm::Error GuestLink::Begin(LiveRun& run) {
  relay_.emplace(run, plan_.max_file_size,
                 [this] { return TellOfHit(*session_, &HitWatcher::OnFileTooLarge, {}); });
  runsc_.AwaitStreams(
      run, [this](std::vector<UniqueFd> streams) { return OnStreams(std::move(streams)); });
  return llvm::Error::success();
}

llvm::Error GuestLink::OnWorkloadReady(pid_t process) {
  const std::string root = "/proc/" + std::to_string(process) + "/root";
  runsc_.OpenLog(root);
  view_.Reset(::open((root + kViewFolder).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  return view_ ? llvm::Error::success() : SysError("open", "the sandbox's root");
}

// This runs while runsc is starting.
llvm::Error GuestLink::OnStreams(std::vector<UniqueFd> streams) {
  streams_ = std::move(streams);
  CORDON_TRY(relay_->Adapt(streams_));
  plan_.input_offset = relay_->input_offset();
  plan_.joins_output = relay_->joins_output();
  command_.Find(std::move(view_));
  return runsc_.AwaitChannel(*session_,
                             [this](UniqueFd socket) { return SendPlan(std::move(socket)); });
}

llvm::Error GuestLink::SendPlan(UniqueFd socket) {
  MonitorEnd channel(std::move(socket), kMaxBytesToMonitor);
  const std::vector<UniqueFd> streams = std::exchange(streams_, {});
  // If this fails, runsc has gone, and its output says why.
  if (!channel.SendWith(plan_, std::array{streams[0].get(), streams[1].get(), streams[2].get()}))
    return llvm::Error::success();
  for (const SendSignal signal : early_signals_) channel.Queue(signal);
  link_.emplace(std::move(channel), kMaxQueuedBytes, kFromInit.violation());
  link_->Attach(*session_, [this](ToMonitor& message) { return OnMessage(message); });
  return llvm::Error::success();
}

void GuestLink::Signal(int signal, bool for_job) {
  if (!link_) return early_signals_.push_back({signal, for_job});
  // If init has stopped reading, the next reply ends the run.
  llvm::consumeError(link_->Post(SendSignal{signal, for_job}));
}

llvm::Error GuestLink::AskHolder(const SocketQuestion& question) {
  return link_ ? link_->Post(question) : on_holder({question.ticket});
}

llvm::Error GuestLink::OnMessage(ToMonitor& message) {
  CORDON_TRY(reports_->Take(message));
  if (const auto* const answer = std::get_if<SocketAnswer>(&message)) return on_holder(*answer);
  if (const auto* const ended = std::get_if<Ended>(&message))
    relay_->set_input_offset(ended->input_offset);
  // The workload has exited, and everything that runsc would clean up disappears with the outer
  // sandbox.
  if (reports_->stage() == Stage::kEnded)
    Send(sandbox_->channel(), {Message::Kind::kSignalCommand, SIGKILL});
  return llvm::Error::success();
}

llvm::Error GuestLink::Finish(audit::RunEnd& end) {
  end.executable = command_.executable();
  Outcome& outcome = end.outcome;
  if (outcome.kind == OutcomeKind::kNotStarted) {
    outcome = {OutcomeKind::kError,
               kExitCannotGoOn,
               {},
               "runsc did not start: it must be a static program, and no script"};
  }
  if (!session_->ending() &&
      (outcome.kind == OutcomeKind::kExited || outcome.kind == OutcomeKind::kSignaled)) {
    // runsc may have gone before the monitor read all of init's messages.
    for (bool more = link_.has_value(); more && reports_->stage() != Stage::kEnded;) {
      CORDON_ASSIGN(more, link_->Receive());
    }
    ended_by_runsc_ = reports_->stage() != Stage::kEnded;
    // The memory limit kills gVisor as a whole. Its service corrects the outcome if it did.
    outcome = ended_by_runsc_ ? Outcome{OutcomeKind::kSignaled, 128 + SIGKILL, SIGKILL}
                              : reports_->outcome();
  }
  CORDON_TRY(reports_->Flush());
  return relay_->DrainToFiles();
}

void GuestLink::Conclude(Outcome& outcome) {
  if (ended_by_runsc_ && outcome.kind == OutcomeKind::kSignaled) {
    const char* const what = reports_->stage() == Stage::kRunning
                                 ? "runsc ended before the command did"
                                 : "runsc did not start";
    outcome = {OutcomeKind::kError, kExitCannotGoOn, {}, what + runsc_.Complaint()};
  }
  if (!relay_) return;
  if (llvm::Error error = relay_->DrainTheRest()) Break(outcome, std::move(error));
}

}  // namespace cordon::enforcer::gvisor
