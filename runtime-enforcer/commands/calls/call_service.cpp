#include "runtime-enforcer/commands/calls/call_service.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <csignal>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/commands/calls/call_folds.h"
#include "runtime-enforcer/commands/calls/server_needs.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "support/helpers.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using audit::Outcome;
using audit::OutcomeKind;
using std::chrono::milliseconds;

// The window, plus what two pipes of the largest size hold at a call's end.
constexpr size_t kMaxUnsentBytes = 4 << 20;

// The call server sees only a signal, so add the cause from the denials.
Outcome WithCause(Outcome outcome, const std::vector<Denial>& denials) {
  if (outcome.kind != OutcomeKind::kSignaled || outcome.signal != SIGKILL) return outcome;
  for (const Denial& denial : denials) {
    if (denial.verdict != "kill") continue;
    if (denial.kind == "syscall") {
      outcome.kind = OutcomeKind::kPolicyKill;
      outcome.message =
          "the command was killed at " + Printable(denial.target) + " by " + Printable(denial.rule);
    } else if (denial.target == "memory") {
      outcome.kind = OutcomeKind::kOutOfMemory;
      outcome.message = "the command ran out of memory and was killed by " + Printable(denial.rule);
    }
  }
  return outcome;
}

class CallService final : public Service, public Refolder {
 public:
  explicit CallService(CallDesk& desk) : desk_(desk), link_(desk.link), callers_(desk.callers) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    store_ = job.store;
    patience_ = TraitsOf(job.level).calls;
    // A guest's pipes are not the host's, and `output` counts what passes through the server.
    may_lend_ = job.level == Isolation::kNamespace && !job.policy.limits.output;
    CORDON_TRY(CheckServerNeeds(job, setup.accept));
    CORDON_ASSIGN(const std::string server, FindHelper("calls"));
    setup.mounts.push_back({.kind = MountKind::kRead,
                            .source = {.rest = server.substr(1)},
                            .target = {.rest = std::string(kCallServerPath.substr(1))}});
    setup.start.mechanisms["idle_limit"] = DurationText(desk_.idle_limit);
    timer_.Reset(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    return timer_ ? llvm::Error::success() : SysError("create", "a timer");
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    run.Watch(timer_.get(), POLLIN, [this] { return OnTimer(); });
    return link_.Begin(run, [this](calls::ToMonitor& message) {
      return calls::kFromServer.Dispatch(state_, message, [this](auto& each) { return On(each); });
    });
  }

  llvm::Error OnWorkloadReady(pid_t process) override {
    if (may_lend_) server_.Reset(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
    return llvm::Error::success();
  }

  llvm::Error OnEvent(const audit::Event& event) override {
    if (desk_.call != 0) desk_.denials.Add(event);
    return finished_ ? llvm::Error::success() : folds_.Add(event, run_->recorder());
  }

  uint64_t Claim(const audit::Event& line) override { return folds_.Claim(line); }

  llvm::Error Finish(audit::RunEnd& end) override {
    run_->Unwatch(timer_.get());
    link_.Close();
    callers_.StopListening();
    finished_ = true;
    CORDON_TRY(folds_.Flush(run_->recorder()));
    Outcome& outcome = end.outcome;
    const bool by_server =
        outcome.kind == OutcomeKind::kExited || outcome.kind == OutcomeKind::kSignaled;
    if (by_server) {
      outcome.message = state_ == State::kQuitting ? IdleText()
                        : outcome.signal           ? "the sandbox's call server was killed"
                                                   : "the sandbox's call server ended";
    }
    // The command's own end may already be known.
    if (state_ == State::kSettling) return EndCall();
    return desk_.call == 0 ? llvm::Error::success() : run_->recorder().EndCall(desk_.call, outcome);
  }

 private:
  using State = calls::Stage;

  void Enter(State state, std::optional<milliseconds> limit) {
    state_ = state;
    itimerspec schedule{};
    if (limit) schedule.it_value = {limit->count() / 1000, limit->count() % 1000 * 1'000'000 + 1};
    ::timerfd_settime(timer_.get(), 0, &schedule, nullptr);
  }

  std::string IdleText() const { return "no call came for " + DurationText(desk_.idle_limit); }

  llvm::Error OnTimer() {
    uint64_t times = 0;
    if (::read(timer_.get(), &times, sizeof times) < 0) return llvm::Error::success();
    switch (state_) {
      case State::kIdle:
        // A long limit, since a guest's files are copied out.
        Enter(State::kQuitting, 20 * patience_.obey);
        return link_.Send(calls::Quit{});
      case State::kRunning:
        return Kill({OutcomeKind::kTimeLimit,
                     kExitTimeLimit,
                     {},
                     "the call reached its time limit of " +
                         DurationText(request_.time_limit.value_or(milliseconds())) +
                         " and was ended"});
      case State::kKilling:
        outcome_.message += ", with the whole sandbox, which did not answer";
        run_->End(outcome_);
        break;
      case State::kSettling:
        CORDON_TRY(EndCall());
        Enter(State::kIdle, desk_.idle_limit);
        return Advance();
      default:
        run_->End({OutcomeKind::kStopped, 128 + SIGKILL, SIGKILL, IdleText()});
    }
    return llvm::Error::success();
  }

  llvm::Error Kill(Outcome outcome) {
    outcome_ = std::move(outcome);
    killed_ = true;
    Enter(State::kKilling, patience_.obey);
    return link_.Send(calls::Kill{});
  }

  // Makes whatever progress the callers' state allows.
  llvm::Error Advance() {
    if (state_ == State::kIdle) {
      std::optional<CallRequest> next = callers_.TakeNext();
      if (next) CORDON_TRY(StartCall(std::move(*next)));
    }
    if (state_ != State::kRunning) {
      callers_.Input(false);
      return llvm::Error::success();
    }
    while (std::optional<std::string> chunk = callers_.Input(input_untaken_ < calls::kWindow)) {
      ++input_untaken_;
      CORDON_TRY(link_.Send(calls::Input{std::move(*chunk)}));
    }
    for (; output_untaken_ > 0 && callers_.Unsent() == 0; --output_untaken_)
      CORDON_TRY(link_.Send(calls::Taken{}));
    if (callers_.HasGone())
      return Kill({OutcomeKind::kStopped, 128 + SIGKILL, SIGKILL, "its caller went away"});
    return llvm::Error::success();
  }

  llvm::Error StartCall(CallRequest request) {
    request_ = std::move(request);
    audit::CallStart start{request_.command, request_.labels};
    if (request_.time_limit) start.time_limit_ms = request_.time_limit->count();
    CORDON_TRY(Settle());
    CORDON_ASSIGN(desk_.call, run_->recorder().BeginCall(start));
    using Mode = calls::Start::Mode;
    const Mode mode = request_.in_background ? Mode::kBackground
                      : request_.time_limit  ? Mode::kContained
                                             : Mode::kPlain;
    input_untaken_ = output_untaken_ = 0;
    killed_ = false;
    Enter(State::kRunning, request_.time_limit);
    awaits_pipes_ = may_lend_ && !request_.in_background;
    if (!awaits_pipes_) callers_.Begin();
    return link_.Send(calls::Start{mode, request_.command, request_.joins_output, awaits_pipes_});
  }

  UniqueFd Borrow(int descriptor) const {
    return UniqueFd(static_cast<int>(::syscall(SYS_pidfd_getfd, server_.get(), descriptor, 0)));
  }

  llvm::Error On(const calls::Pipes& pipes) {
    if (!std::exchange(awaits_pipes_, false)) return calls::kFromServer.Violation();
    std::vector<UniqueFd> copies;
    std::vector<int> numbers;
    for (const int descriptor : pipes.descriptors) {
      const UniqueFd& copy = copies.emplace_back(Borrow(descriptor));
      // The server has died, and the sandbox is about to end.
      if (!copy && (errno == ESRCH || errno == EBADF)) return llvm::Error::success();
      if (!copy) return SysError("borrow", "a call's pipes");
      if (::fcntl(copy.get(), F_GETPIPE_SZ) < 0) return calls::kFromServer.Violation();
      numbers.push_back(copy.get());
    }
    CORDON_TRY(link_.Send(calls::Borrowed{}));
    callers_.Begin(numbers, [this, output = pipes.descriptors[calls::Pipes::kOutput]] {
      llvm::consumeError(link_.Send(calls::Returned{output}));  // The next message reports it.
    });
    return llvm::Error::success();
  }

  // Journals pending events, so that none is attributed to the wrong call.
  llvm::Error Settle() {
    CORDON_TRY(CatchUp(*run_));
    return folds_.Flush(run_->recorder());
  }

  llvm::Error EndCall() {
    CORDON_TRY(Settle());
    RunReport report = desk_.run;
    report.call = std::exchange(desk_.call, 0);
    desk_.denials.MoveTo(report);
    report.outcome = WithCause(outcome_, report.denials);
    CORDON_TRY(run_->recorder().EndCall(report.call, report.outcome));
    callers_.Send({calls::Output::Stream::kErrors, link_.TakeNotes()});
    callers_.Answer(report);
    return llvm::Error::success();
  }

  llvm::Error On(const calls::Greeting& /*greeting*/) {
    may_lend_ = may_lend_ && Borrow(STDIN_FILENO);  // A container may forbid the call.
    CORDON_TRY(callers_.Listen(*run_, store_, [this] { return Advance(); }));
    Enter(State::kIdle, desk_.idle_limit);
    return desk_.on_ready();
  }

  llvm::Error On(calls::Taken /*taken*/) {
    if (input_untaken_ == 0) return calls::kFromServer.Violation();
    --input_untaken_;
    return Advance();
  }

  llvm::Error On(calls::Output& output) {
    if (callers_.Unsent() > kMaxUnsentBytes) return calls::kFromServer.Violation();
    callers_.Send(std::move(output));
    ++output_untaken_;
    return Advance();
  }

  llvm::Error On(calls::Ended ended) {
    if (!killed_) outcome_ = calls::OutcomeOf(ended, request_.command.front());
    Enter(State::kSettling, patience_.settle);
    return llvm::Error::success();
  }

  CallDesk& desk_;
  ServerLink& link_;
  Callers& callers_;
  std::string store_;
  CallPatience patience_{};
  LiveRun* run_ = nullptr;
  UniqueFd timer_;  // Each state has at most one time limit.
  State state_ = State::kStarting;
  CallRequest request_;
  Outcome outcome_;
  bool killed_ = false;  // The monitor ended this call, so `outcome_` is already set.
  CallFolds folds_;
  bool finished_ = false;
  bool may_lend_ = false;
  bool awaits_pipes_ = false;
  UniqueFd server_;
  size_t input_untaken_ = 0;
  size_t output_untaken_ = 0;
};

}  // namespace

std::unique_ptr<Service> MakeCallService(CallDesk& desk) {
  return std::make_unique<CallService>(desk);
}

}  // namespace cordon::enforcer
