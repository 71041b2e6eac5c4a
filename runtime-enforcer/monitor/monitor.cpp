#include "runtime-enforcer/monitor/monitor.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "runtime-enforcer/monitor/listener.h"
#include "runtime-enforcer/monitor/terminal.h"
#include "runtime-enforcer/monitor/tracer.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "support/sha256.h"

namespace cordon::enforcer {
namespace {

using Clock = std::chrono::steady_clock;
using audit::Outcome;
using audit::OutcomeKind;

sigset_t SignalSet(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

sigset_t MonitorSignals() {
  return SignalSet({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP,
                    SIGCONT, SIGWINCH, SIGPIPE, SIGXFSZ});
}

uint64_t Microseconds(const timeval& time) { return time.tv_sec * 1000000 + time.tv_usec; }

class Monitor {
 public:
  Monitor(Sandbox& sandbox, const LaunchSpec& launch, const InterceptContext& context,
          Remote* remote, Runtime* runtime)
      : remote_(remote),
        session_(context.session),
        sandbox_(sandbox),
        launch_(launch),
        context_(context),
        runtime_(runtime),
        tracer_(context_) {
    if (runtime != nullptr) runtime->on_suspended = [this] { OnCommandStopped(); };
  }

  Supervision Run() {
    llvm::Error error = session_.Begin();
    if (!error) error = Loop();
    if (!launch_.has_namespaces) error = llvm::joinErrors(std::move(error), EndTraced());
    sandbox_.End();
    if (terminal_ && terminal_->TakeKey(VINTR)) interrupt_ = Interrupt::kWholeJob;
    terminal_.reset();

    error = llvm::joinErrors(std::move(error), context_.log.Flush());
    const rusage& usage = sandbox_.usage();
    audit::RunEnd end{.outcome = error ? Broken(llvm::toString(std::move(error))) : Conclude(),
                      .resources = {Microseconds(usage.ru_utime), Microseconds(usage.ru_stime),
                                    static_cast<uint64_t>(usage.ru_maxrss) * 1024},
                      .executable = executable_};
    session_.Finish(end);
    const Interrupt interrupt = end.outcome.signal == SIGINT ? interrupt_ : Interrupt::kNone;
    return {std::move(end), interrupt};
  }

 private:
  static Outcome Broken(std::string message) {
    return {OutcomeKind::kError, kExitCannotGoOn, {}, std::move(message)};
  }

  llvm::Error Loop() {
    const sigset_t set = MonitorSignals();
    const UniqueFd signals(::signalfd(-1, &set, SFD_CLOEXEC));
    if (!signals) return SysError("create", "a signalfd");
    std::vector<pollfd> watched;
    while ((!sandbox_.ended() || channel_open_) && !session_.ending()) {
      watched = {{channel_open_ ? sandbox_.channel() : -1, POLLIN},
                 {signals.get(), POLLIN},
                 {listener_open_ ? listener_.get() : -1, POLLIN},
                 {-1},
                 {-1}};
      const size_t own = watched.size();
      int timeout = terminal_ ? terminal_->Watch(watched[3], watched[4]) : -1;
      session_.loop().AddWaits(watched, timeout);
      if (::poll(watched.data(), watched.size(), timeout) < 0) {
        if (errno == EINTR) continue;
        return SysError("wait for", "the sandbox");
      }
      const pollfd &channel = watched[0], &signal = watched[1], &listener = watched[2];
      if (terminal_) terminal_->Transfer(watched[3], watched[4]);
      CORDON_TRY(session_.loop().Dispatch(std::span(watched).subspan(own)));
      if (session_.ending()) break;
      if (channel.revents != 0) CORDON_TRY(OnMessage());
      if (signal.revents != 0) CORDON_TRY(OnSignal(signals.get()));
      if ((listener.revents & POLLIN) != 0) {
        CORDON_TRY(AnswerNotification(listener_.get(), context_));
      } else if (listener.revents != 0) {
        listener_open_ = false;  // It stays open, because a question may yet be answered.
      }
    }
    return llvm::Error::success();
  }

  // Without a pid namespace, the workload does not end with init.
  llvm::Error EndTraced() {
    tracer_.KillAll();
    while (tracer_.has_threads()) {
      int status = 0;
      rusage usage{};
      const pid_t child = ::wait4(-1, &status, __WALL, &usage);
      if (child < 0 && errno != EINTR) break;
      if (child > 0) CORDON_TRY(OnChild(child, status, usage));
    }
    return llvm::Error::success();
  }

  llvm::Error OnChild(pid_t child, int status, const rusage& usage) {
    if (child == sandbox_.init()) {
      sandbox_.Reaped(usage);
      return llvm::Error::success();
    }
    CORDON_TRY(tracer_.OnStatus(child, status));
    if (WIFSTOPPED(status)) return llvm::Error::success();
    return session_.Each(&Service::OnChildEnded, child, status);
  }

  llvm::Error OnMessage() {
    std::optional<Received> received = Receive(sandbox_.channel());
    if (!received) {
      channel_open_ = false;
      return llvm::Error::success();
    }
    switch (received->message.kind) {
      case Message::Kind::kInitReady:
        if (launch_.terminal && remote_ != nullptr) {
          remote_->OnTerminal(std::move(received->fd));
        } else if (launch_.terminal) {
          terminal_.emplace(*launch_.terminal, std::move(received->fd),
                            [this](size_t bytes) { return session_.AdmitOutput(bytes); });
        }
        return ReleaseWhenReady();
      case Message::Kind::kWorkloadReady:
        CORDON_TRY(OnWorkloadReady(*received));
        return ReleaseWhenReady();
      case Message::Kind::kListener:
        listener_ = std::move(received->fd);
        break;
      case Message::Kind::kStopped:
        if (remote_ != nullptr) return remote_->OnStopped();
        OnCommandStopped();
        break;
      case Message::Kind::kTerminalSignal:
        Forward(received->message.value, /*for_job=*/true);
        break;
      default:
        last_ = received->message;
        if (!launch_.has_namespaces) tracer_.KillAll();
    }
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(Received& received) {
    if (received.message.value >= 0) executable_ = {launch_.candidates.at(received.message.value)};
    if (remote_ != nullptr) {
      program_ = std::move(received.fd);
    } else if (executable_ && received.fd && runtime_ == nullptr) {
      CORDON_ASSIGN(const Digest digest, Sha256OfFile(received.fd.get(), executable_->path));
      executable_->digest = Hex(digest);
    }
    context_.log.set_command(received.sender);
    CORDON_TRY(session_.Each(&Service::OnWorkloadReady, received.sender));
    return launch_.mode == FilterMode::kTraced ? tracer_.Attach(received.sender)
                                               : llvm::Error::success();
  }

  // Init has shut the workload out of itself, and the workload's process is being watched.
  llvm::Error ReleaseWhenReady() {
    if (++ready_ != 2 || session_.ending()) return llvm::Error::success();
    if (remote_ != nullptr)
      CORDON_TRY(remote_->OnReady(executable_, std::exchange(program_, {}).get()));
    return sandbox_.Release();
  }

  llvm::Error OnSignal(int signals) {
    signalfd_siginfo info{};
    if (::read(signals, &info, sizeof info) != sizeof info) return SysError("read", "a signalfd");
    const int signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGCHLD) return OnChildren();
    if (signal == SIGPIPE || signal == SIGXFSZ) return llvm::Error::success();  // The write fails.
    if (signal == SIGWINCH && terminal_) {
      terminal_->Resize();
      return llvm::Error::success();
    }
    if (signal == SIGTSTP) asked_to_stop_ = true;
    if (signal == SIGINT && info.ssi_code == SI_KERNEL) interrupt_ = Interrupt::kSelf;
    const bool for_job = info.ssi_code == SI_KERNEL || signal == SIGINT || signal == SIGQUIT ||
                         signal == SIGTSTP || signal == SIGCONT;
    Forward(signal, for_job);
    return llvm::Error::success();
  }

  void Forward(int signal, bool for_job) {
    if (runtime_ != nullptr) return runtime_->Signal(signal, for_job);
    Send(sandbox_.channel(),
         {for_job ? Message::Kind::kSignalGroup : Message::Kind::kSignalCommand, signal});
  }

  // Waking a sleeping monitor costs more than looking at a call, and calls come in bursts. So while
  // they follow each other closely, the monitor looks for the next for a moment before it sleeps.
  pid_t NextChild(int& status, rusage& usage) {
    constexpr std::chrono::microseconds kMoment(100);
    if (!idle_since_) idle_since_ = Clock::now();
    while (true) {
      const pid_t child = ::wait4(-1, &status, WNOHANG | __WALL, &usage);
      const bool soon = Clock::now() - *idle_since_ < kMoment;
      if (child > 0) {
        in_burst_ = soon;
        idle_since_.reset();
      }
      if (child != 0 || !in_burst_ || !soon) return child;
      ::sched_yield();
    }
  }

  llvm::Error OnChildren() {
    // Bounded, so that a busy workload cannot keep the monitor from its signals and its terminal.
    for (int round = 0; round < 64 && !session_.ending(); ++round) {
      int status = 0;
      rusage usage{};
      const pid_t child = NextChild(status, usage);
      if (child <= 0) return llvm::Error::success();
      CORDON_TRY(OnChild(child, status, usage));
    }
    ::raise(SIGCHLD);
    return llvm::Error::success();
  }

  // The user's shell sees a stopped job only if we stop too. With no user there, we go on.
  void OnCommandStopped() {
    const bool raw = terminal_ && terminal_->is_raw();
    if (!std::exchange(asked_to_stop_, false) && !raw) return;
    if (terminal_) terminal_->Leave();
    // A raw terminal sent nothing to the rest of our job, as it otherwise would have.
    ::kill(raw && terminal_->TakeKey(VSUSP) ? 0 : ::getpid(), SIGTSTP);
    const sigset_t stop = SignalSet({SIGTSTP});
    ::sigprocmask(SIG_UNBLOCK, &stop, nullptr);
    ::sigprocmask(SIG_BLOCK, &stop, nullptr);
    // Merges with the SIGCONT that woke us, and stands in for it if we could not be stopped.
    ::kill(::getpid(), SIGCONT);
  }

  Outcome Conclude() const {
    if (session_.ending()) return *session_.ending();
    if (!last_) return Broken("the sandbox's init was killed");
    if (last_->kind == Message::Kind::kTimedOut) {
      return {OutcomeKind::kTimeLimit,
              kExitTimeLimit,
              {},
              "the run reached its time limit and was ended"};
    }
    if (last_->kind != Message::Kind::kEnded) {
      const LaunchFailure& failure = last_->failure;
      if (failure.step != LaunchStep::kFindCommand && failure.step != LaunchStep::kExecute) {
        return Broken(Explain(failure, launch_));
      }
      return {OutcomeKind::kNotStarted,
              failure.error == ENOENT ? kExitNotFound : kExitCannotExecute,
              {},
              Explain(failure, launch_)};
    }
    const int status = last_->value;
    if (WIFEXITED(status)) return {OutcomeKind::kExited, WEXITSTATUS(status)};
    const int signal = WTERMSIG(status);
    const std::string& killer = context_.log.command_killed_by();
    if (killer.empty()) return {OutcomeKind::kSignaled, 128 + signal, signal};
    return {OutcomeKind::kPolicyKill, 128 + signal, signal, "the command was killed at " + killer};
  }

  Remote* remote_;
  UniqueFd program_;  // For it.
  Session& session_;
  Sandbox& sandbox_;
  const LaunchSpec& launch_;
  const InterceptContext& context_;
  Runtime* runtime_;
  Tracer tracer_;
  UniqueFd listener_;
  std::optional<TerminalRelay> terminal_;
  std::optional<audit::ExecutableFacts> executable_;
  std::optional<Message> last_;
  Interrupt interrupt_ = Interrupt::kNone;
  int ready_ = 0;
  bool channel_open_ = true;
  bool listener_open_ = true;
  bool in_burst_ = false;
  std::optional<Clock::time_point> idle_since_;
  bool asked_to_stop_ = false;
};

}  // namespace

sigset_t BlockMonitorSignals() {
  ::signal(SIGCHLD, SIG_DFL);  // Were it ignored, no child could be waited for.
  const sigset_t set = MonitorSignals();
  sigset_t before;
  ::sigprocmask(SIG_BLOCK, &set, &before);
  return before;
}

Supervision Supervise(Sandbox& sandbox, const LaunchSpec& launch, const InterceptContext& context,
                      Remote* remote) {
  return Monitor(sandbox, launch, context, remote, nullptr).Run();
}

Supervision Supervise(Sandbox& sandbox, const LaunchSpec& launch, const InterceptContext& context,
                      Runtime& runtime) {
  return Monitor(sandbox, launch, context, nullptr, &runtime).Run();
}

}  // namespace cordon::enforcer
