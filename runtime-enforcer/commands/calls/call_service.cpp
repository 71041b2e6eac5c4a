#include "runtime-enforcer/commands/calls/call_service.h"

#include <algorithm>
#include <csignal>
#include <deque>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/commands/calls/call_facts.h"
#include "runtime-enforcer/commands/calls/call_folds.h"
#include "runtime-enforcer/commands/calls/server_needs.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/find_service.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/session.h"
#include "runtime-enforcer/monitor/standby.h"
#include "runtime-enforcer/services/control/control_service.h"
#include "runtime-enforcer/services/control/run_owner.h"
#include "support/helpers.h"
#include "support/quantity.h"

namespace cordon::enforcer {
namespace {

using audit::Outcome;
using audit::OutcomeKind;
using calls::kFromServer;
using std::chrono::milliseconds;

// The window, plus what two pipes of the largest size hold at a call's end.
constexpr size_t kMaxUnsentBytes = 4 << 20;
// Time for a built-in call to remove a file that it has half written.
constexpr milliseconds kBuiltinGrace{200};
// Patience is counted in ticks, so that time for which the monitor is busy does not use it up.
constexpr int kTicks = 10;

Outcome Stopped(std::string why) {
  return {OutcomeKind::kStopped, 128 + SIGKILL, SIGKILL, std::move(why)};
}

class CallService final : public Service, public Refolder, public CallRoster, Callers::Handler {
 public:
  explicit CallService(CallDesk& desk)
      : desk_(desk), link_(desk.link), callers_(desk.callers), calls_(desk.open_calls) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    job_ = &job;
    setup_ = &setup;
    // A guest's pipes are not the host's, and `output` counts what passes through the server.
    may_lend_ = job.level == Isolation::kNamespace && !job.policy.limits.output;
    may_wait_ = AsksAboutStart(job.policy.syscalls);
    CORDON_TRY(CheckServerNeeds(job, setup.accept));
    CORDON_ASSIGN(const std::string server, FindHelper("calls"));
    setup.mounts.push_back({.kind = MountKind::kRead,
                            .source = {.rest = server.substr(1)},
                            .target = {.rest = std::string(kCallServerPath.substr(1))}});
    if (desk_.idle_limit) setup.start.mechanisms["idle_limit"] = DurationText(*desk_.idle_limit);
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &dynamic_cast<Session&>(run);
    connections_ = FindService<ConnectionWatcher>(run);
    reserved_ = {job_->policy, setup_->env};
    return link_.Begin(run, [this](calls::ToMonitor& message) {
      return kFromServer.Dispatch(stage_, message, [this](auto& each) { return On(each); });
    });
  }

  llvm::Error OnWorkloadReady(pid_t process) override {
    if (may_lend_) link_.BorrowFrom(process);
    return llvm::Error::success();
  }

  llvm::Error OnEvent(const audit::Event& event) override {
    if (OpenCall* const call = Find(event.call)) call->denials.Add(event);
    return finished_ ? llvm::Error::success() : folds_.Add(event, run_->recorder());
  }

  uint64_t Claim(const audit::Event& line) override { return folds_.Claim(line); }

  int64_t last_call() const override { return last_call_; }
  int64_t SoleCall() const override { return last_call_ == last_settled_ + 1 ? last_call_ : 0; }

  llvm::Error Finish(audit::RunEnd& end) override {
    link_.Close();
    callers_.StopListening();
    finished_ = true;
    CORDON_TRY(folds_.Flush(run_->recorder()));
    Outcome& outcome = end.outcome;
    if (outcome.kind == OutcomeKind::kExited || outcome.kind == OutcomeKind::kSignaled) {
      outcome.message = is_quitting_     ? IdleText()
                        : outcome.signal ? "the sandbox's call server was killed"
                                         : "the sandbox's call server ended";
    }
    for (auto next = calls_.begin(); next != calls_.end();) {
      const auto& [number, call] = *next++;
      CORDON_TRY(call.command_has_ended ? Close(number)
                                        : run_->recorder().EndCall(number, outcome));
    }
    return llvm::Error::success();
  }

 private:
  // What a connection is for. It outlasts the call.
  struct Attachment {
    int64_t call = 0;
    bool is_builtin = false;
    bool has_pipes = false;
  };
  struct SentSignal {
    calls::Signal signal;
    Callers::Id asker = 0;  // 0 if nobody waits for the answer.
  };

  OpenCall* Find(int64_t number) {
    const auto found = calls_.find(number);
    return found == calls_.end() ? nullptr : &found->second;
  }
  OpenCall* Running(int64_t number) {
    OpenCall* const call = Find(number);
    return call != nullptr && !call->command_has_ended ? call : nullptr;
  }

  void Set(EventLoop::Timer& timer, milliseconds delay, EventLoop::Callback due) {
    run_->loop().Cancel(timer);
    timer = run_->loop().After(delay, std::move(due));
  }

  // Ends the sandbox unless `timer` is cancelled in time.
  void AwaitServer(EventLoop::Timer& timer, const Outcome& otherwise, int ticks) {
    if (ticks == 0) return run_->End(otherwise);
    Set(timer, TraitsOf(job_->level).call_patience / kTicks, [=, this, &timer] {
      // The server is paused with the workload while a guest sends its files.
      const Savable* const files = Among<Savable>(run_->services());
      AwaitServer(timer, otherwise, files != nullptr && files->is_saving() ? ticks : ticks - 1);
      return llvm::Error::success();
    });
  }

  std::string IdleText() const { return "no call came for " + DurationText(*desk_.idle_limit); }

  void RestartIdleTime() {
    if (!desk_.idle_limit || is_quitting_) return;
    run_->loop().Cancel(idle_timer_);
    if (std::ranges::any_of(calls_, [](const auto& each) { return each.second.caller != 0; }))
      return;
    Set(idle_timer_, *desk_.idle_limit, [this] {
      is_quitting_ = true;
      // A long wait, since a guest's files are copied out.
      AwaitServer(idle_timer_, Stopped(IdleText()), 20 * kTicks);
      return link_.Send(calls::Quit{});
    });
  }

  // From the callers.

  llvm::Error OnRequest(Callers::Id id, caller::Request& request) override {
    if (is_quitting_) return llvm::Error::success();  // The caller is told when the run has ended.
    if (auto* const call = std::get_if<CallRequest>(&request)) return Open(id, std::move(*call));
    const auto attached = attachments_.find(id);
    if (attached != attachments_.end())
      return std::visit([&](auto& each) { return Obey(id, attached->second, each); }, request);
    const auto* const signal = std::get_if<calls::Signal>(&request);
    if (signal == nullptr) return llvm::Error::success();
    if (signal->call > 0 && signal->call <= last_call_) return Send({*signal, id});
    callers_.Refuse(id,
                    "run " + desk_.run.run + " has had no call " + std::to_string(signal->call));
    return llvm::Error::success();
  }

  llvm::Error Admit(const CallRequest& request) const {
    CORDON_TRY(request.Check());
    CORDON_TRY(reserved_.Check(request));
    if (calls_.size() >= calls::kMaxCalls)
      return MakeError(std::to_string(calls::kMaxCalls) +
                       " calls are running in this sandbox already");
    if (link_.IsBacklogged())
      return MakeError("this sandbox has not yet taken the commands of earlier calls");
    return llvm::Error::success();
  }

  llvm::Error Open(Callers::Id id, CallRequest request) {
    if (llvm::Error error = Admit(request)) {
      callers_.Refuse(id, llvm::toString(std::move(error)));
      return llvm::Error::success();
    }
    if (last_vacant_ > last_settled_) CORDON_TRY(Settle(0));
    CORDON_ASSIGN(last_call_, run_->recorder().BeginCall(FactsOf(request)));
    const int64_t number = last_call_;
    OpenCall& call = calls_[number] = {.caller = id,
                                       .program = request.command.front().substr(0, PATH_MAX),
                                       .folder = request.folder,
                                       .is_builtin = request.is_builtin,
                                       .in_background = request.in_background,
                                       .awaits_pipes = may_lend_ && request.takes_pipes &&
                                                       !request.in_background && !request.terminal};
    attachments_[id] = {number, request.is_builtin};
    run_->loop().Cancel(idle_timer_);
    if (const std::optional<milliseconds> limit = request.time_limit) {
      Set(call.timer, *limit, [=, this] {
        const std::string why =
            "the call reached its time limit of " + DurationText(*limit) + " and was ended";
        return Kill(number, {OutcomeKind::kTimeLimit, kExitTimeLimit, {}, why});
      });
    }
    calls::Start order = OrderFor(std::move(request));
    order.call = number;
    order.mark = job_->level == Isolation::kGvisor ? MarkLimit::kGvisor : MarkLimit::kLinux;
    order.lends = call.awaits_pipes;
    order.may_wait = may_wait_;
    CORDON_TRY(link_.Send(std::move(order)));
    if (!call.awaits_pipes) callers_.Send(id, caller::Began{number});
    return llvm::Error::success();
  }

  llvm::Error Obey(Callers::Id id, const Attachment& to, calls::Input& input) {
    OpenCall* const call = Running(to.call);
    if (call == nullptr) return llvm::Error::success();
    // The end of the input may follow a full window.
    if (++call->input_untaken > calls::kWindow + 1) {
      callers_.Refuse(id, control::kOtherVersion);
      return llvm::Error::success();
    }
    input.call = to.call;
    return link_.Send(std::move(input));
  }

  llvm::Error Obey(Callers::Id /*id*/, const Attachment& to, calls::Resize& resize) {
    return link_.Send(calls::Resize{to.call, resize.size});
  }

  llvm::Error Obey(Callers::Id /*id*/, const Attachment& to, calls::Signal& signal) {
    return Send({{to.call, signal.number}});
  }

  llvm::Error Obey(Callers::Id /*id*/, const Attachment& to, calls::Kill& /*kill*/) {
    return Kill(to.call, Stopped("its caller cancelled it"));
  }

  llvm::Error Obey(Callers::Id /*id*/, const Attachment& to, caller::Transfers& transfers) {
    if (!to.is_builtin) return llvm::Error::success();
    const bool is_guests = TraitsOf(job_->level).has_own_kernel;
    std::vector<audit::Event> events;
    events.reserve(transfers.files.size());
    for (Transfer& file : transfers.files) {
      events.push_back(EventOf(std::move(file), to.call,
                               is_guests ? audit::Basis::kGuest : audit::Basis::kEnforced));
    }
    return run_->recorder().Append(events);
  }

  // Hello and CallRequest, which come only before there is an attachment.
  template <typename Message>
  llvm::Error Obey(Callers::Id /*id*/, const Attachment& /*to*/, Message& /*message*/) {
    return llvm::Error::success();
  }

  llvm::Error Send(SentSignal sent) {
    signals_.push_back(sent);
    return link_.Send(sent.signal);
  }

  llvm::Error OnAllSent(Callers::Id id) override {
    const auto attached = attachments_.find(id);
    return attached == attachments_.end() ? llvm::Error::success()
                                          : TakeOutput(attached->second.call);
  }

  llvm::Error TakeOutput(int64_t number) {
    OpenCall* const call = Running(number);
    if (call == nullptr || callers_.Unsent(call->caller) > 0) return llvm::Error::success();
    for (; call->output_untaken > 0; --call->output_untaken)
      CORDON_TRY(link_.Send(calls::Taken{number}));
    return llvm::Error::success();
  }

  llvm::Error OnGone(Callers::Id id) override {
    const auto attached = attachments_.extract(id);
    if (attached.empty()) return llvm::Error::success();
    const int64_t number = attached.mapped().call;
    if (attached.mapped().has_pipes) CORDON_TRY(link_.Send(calls::Returned{number}));
    const OpenCall* const call = Running(number);
    if (call == nullptr || call->caller != id) return llvm::Error::success();
    CORDON_TRY(TakeOutput(number));
    return Kill(number, Stopped("its caller went away"));
  }

  llvm::Error Kill(int64_t number, Outcome outcome) {
    OpenCall* const call = Running(number);
    if (call == nullptr || call->outcome) return llvm::Error::success();
    call->outcome = outcome;
    outcome.message += ", with the whole sandbox, which did not answer";
    const auto kill = [=, this] {
      AwaitServer(call->timer, outcome, kTicks);
      return link_.Send(calls::Kill{number});
    };
    if (!call->is_builtin) return kill();
    Set(call->timer, kBuiltinGrace, kill);
    return Send({{number, SIGTERM}});
  }

  // From the server.

  llvm::Error On(const calls::Greeting& /*greeting*/) {
    may_lend_ = may_lend_ && link_.CanBorrow();  // A container may forbid it.
    CORDON_TRY(WhenHandedOut(*run_, [this] { return callers_.Listen(*run_, job_->store, *this); }));
    if (auto* const owner = FindService<RunOwner>(*run_)) {
      desk_.has_owner = true;
      run_->Watch(link_.notes(), POLLIN,
                  [this, owner] { return owner->OnNotes(link_.TakeNotes()); });
    }
    RestartIdleTime();
    return desk_.on_ready();
  }

  llvm::Error On(const calls::Pipes& pipes) {
    OpenCall* const call = Running(pipes.call);
    if (call == nullptr || !std::exchange(call->awaits_pipes, false))
      return kFromServer.Violation();
    const auto attached = attachments_.find(call->caller);
    if (attached == attachments_.end()) return link_.Send(calls::Returned{pipes.call});
    attached->second.has_pipes = true;
    CORDON_ASSIGN(const std::vector<UniqueFd> copies, link_.Borrow(pipes));
    if (copies.empty()) return llvm::Error::success();
    std::vector<int> numbers;
    numbers.reserve(copies.size());
    for (const UniqueFd& copy : copies) numbers.push_back(copy.get());
    callers_.Send(call->caller, caller::Began{pipes.call}, numbers);
    return link_.Send(calls::Borrowed{pipes.call});
  }

  llvm::Error On(calls::Taken taken) {
    OpenCall* const call = Running(taken.call);
    if (call == nullptr || call->input_untaken == 0) return kFromServer.Violation();
    --call->input_untaken;
    callers_.Send(call->caller, taken);
    return llvm::Error::success();
  }

  llvm::Error On(calls::Output& output) {
    const int64_t number = output.call;
    OpenCall* const call = Running(number);
    if (call == nullptr || callers_.Unsent(call->caller) > kMaxUnsentBytes)
      return kFromServer.Violation();
    callers_.Send(call->caller, std::move(output));
    ++call->output_untaken;
    return TakeOutput(number);
  }

  llvm::Error On(calls::Started started) {
    OpenCall* const call = Running(started.call);
    if (call == nullptr) return kFromServer.Violation();
    if (!call->in_background) return llvm::Error::success();
    RunReport report = desk_.run;
    report.call = started.call;
    report.outcome = {OutcomeKind::kExited};
    callers_.Answer(std::exchange(call->caller, 0), report);
    RestartIdleTime();
    return llvm::Error::success();
  }

  llvm::Error On(calls::Signalled signalled) {
    if (signals_.empty()) return kFromServer.Violation();
    const auto [signal, asker] = signals_.front();
    signals_.pop_front();
    if (signalled.had_process) {
      CORDON_TRY(run_->Journal(EventOf(signal)));
      callers_.Answer(asker, control::Done{});
    } else {
      callers_.Refuse(asker, "call " + std::to_string(signal.call) + " has no process left");
    }
    return llvm::Error::success();
  }

  llvm::Error On(calls::Vacant vacant) {
    if (vacant.call <= last_vacant_ || vacant.call > last_call_) return kFromServer.Violation();
    last_vacant_ = vacant.call;
    return llvm::Error::success();
  }

  llvm::Error On(calls::Ended ended) {
    OpenCall* const call = Running(ended.call);
    if (call == nullptr) return kFromServer.Violation();
    run_->loop().Cancel(call->timer);
    call->command_has_ended = true;
    if (call->awaits_pipes) callers_.Send(call->caller, caller::Began{ended.call});
    if (ended.how > calls::Ended::How::kSignaled) call->start_error = ended.number;
    if (!call->outcome) call->outcome = calls::OutcomeOf(ended, call->program, call->folder);
    return Settle(ended.call);
  }

  // Has the late events journalled, and then closes the call that has `ended`, unless that is 0.
  llvm::Error Settle(int64_t ended) {
    const auto done = [this, ended, vacant = last_vacant_]() -> llvm::Error {
      if (finished_) return llvm::Error::success();
      CORDON_TRY(CatchUp(*run_));
      CORDON_TRY(folds_.Flush(run_->recorder()));
      last_settled_ = std::max(last_settled_, vacant);
      return ended == 0 ? llvm::Error::success() : Close(ended);
    };
    return connections_ != nullptr ? connections_->Sync(ended, done) : done();
  }

  llvm::Error Close(int64_t number) {
    OpenCall call = std::move(calls_.extract(number).mapped());
    RunReport report = desk_.run;
    report.call = number;
    report.start_error = call.start_error;
    call.denials.MoveTo(report);
    report.outcome = WithCause(*call.outcome, report.denials);
    CORDON_TRY(run_->recorder().EndCall(number, report.outcome));
    if (call.caller == 0) return llvm::Error::success();
    if (!call.is_builtin) desk_.PassNotes(call.caller);
    callers_.Answer(call.caller, report);
    RestartIdleTime();
    return llvm::Error::success();
  }

  CallDesk& desk_;
  ServerLink& link_;
  Callers& callers_;
  std::map<int64_t, OpenCall>& calls_;
  const Job* job_ = nullptr;
  const Setup* setup_ = nullptr;
  Session* run_ = nullptr;
  ConnectionWatcher* connections_ = nullptr;
  ReservedVariables reserved_;
  calls::Stage stage_ = calls::Stage::kStarting;
  std::map<Callers::Id, Attachment> attachments_;
  std::deque<SentSignal> signals_;
  CallFolds folds_;
  int64_t last_call_ = 0;
  int64_t last_vacant_ = 0;   // No call up to this one has a process.
  int64_t last_settled_ = 0;  // And up to this one, their late events have arrived too.
  EventLoop::Timer idle_timer_;
  bool is_quitting_ = false;
  bool finished_ = false;
  bool may_lend_ = false;
  bool may_wait_ = false;
};

}  // namespace

void CallDesk::PassNotes(Callers::Id caller) {
  std::string notes = has_owner ? "" : link.TakeNotes();
  if (!notes.empty())
    callers.Send(caller, calls::Output{0, calls::Output::Stream::kErrors, std::move(notes)});
}

void CallDesk::AnswerTheRest() {
  for (auto& [number, call] : open_calls) {
    RunReport report = run;
    report.call = number;
    report.sandbox_ended = true;
    call.denials.MoveTo(report);
    if (call.caller != 0 && !call.is_builtin) PassNotes(call.caller);
    callers.Answer(call.caller, report);
  }
  const std::string& cause = run.outcome.message;
  callers.Dismiss("run " + run.run + " ended before this call began" +
                  (cause.empty() ? "" : ": " + cause));
}

std::unique_ptr<Service> MakeCallService(CallDesk& desk) {
  return std::make_unique<CallService>(desk);
}

}  // namespace cordon::enforcer
