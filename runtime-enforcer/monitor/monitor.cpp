// Runs the event loop and follows the messages of the sandbox's init. Reaper handles the children,
// SignalRelay the signals, and TerminalRelay the terminal.
#include "runtime-enforcer/monitor/monitor.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "runtime-enforcer/admission/program_digest.h"
#include "runtime-enforcer/monitor/listener.h"
#include "runtime-enforcer/monitor/outcome.h"
#include "runtime-enforcer/monitor/reaper.h"
#include "runtime-enforcer/monitor/signal_relay.h"
#include "runtime-enforcer/monitor/terminal.h"
#include "runtime-enforcer/monitor/tracer.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "support/scope_exit.h"

namespace cordon::enforcer {
namespace {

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
        runtime_(runtime) {
    if (runtime != nullptr) runtime->on_suspended = [this] { signals_.OnCommandStopped(); };
  }

  Supervision Run() {
    llvm::Error error = session_.Begin();
    if (!error) error = Loop();
    if (!launch_.has_namespaces) error = llvm::joinErrors(std::move(error), reaper_.EndTraced());
    sandbox_.End();
    const Interrupt interrupt = signals_.TakeInterrupt();
    if (terminal_) session_.Note(terminal_->Close());
    terminal_.reset();

    error = llvm::joinErrors(std::move(error), context_.log.Flush());
    const rusage& usage = sandbox_.usage();
    audit::RunEnd end{.outcome = error ? BrokenRun(llvm::toString(std::move(error))) : Conclude(),
                      .resources = {Microseconds(usage.ru_utime), Microseconds(usage.ru_stime),
                                    static_cast<uint64_t>(usage.ru_maxrss) * 1024},
                      .executable = executable_};
    session_.Finish(end);
    const bool interrupted = end.outcome.signal == SIGINT;
    return {std::move(end), interrupted ? interrupt : Interrupt::kNone};
  }

 private:
  // The events of the monitor's own descriptors in this round. It handles them after the services'
  // events, so that a run which a service has ended gets no further syscall answered.
  struct Pending {
    short channel = 0;
    short signals = 0;
    short listener = 0;
  };

  audit::Outcome Conclude() const {
    if (session_.ending()) return *session_.ending();
    return OutcomeOf(last_, launch_, context_.log.command_killed_by());
  }

  llvm::Error Loop() {
    const sigset_t set = MonitorSignals();
    const UniqueFd signals(::signalfd(-1, &set, SFD_CLOEXEC));
    if (!signals) return SysError("create", "a signalfd");
    loop_.Watch(sandbox_.channel(), POLLIN, Note(&Pending::channel));
    loop_.Watch(signals.get(), POLLIN, Note(&Pending::signals));
    const ScopeExit unwatch([&] {
      for (const int fd : {sandbox_.channel(), signals.get(), watched_listener_}) loop_.Unwatch(fd);
    });
    while ((!sandbox_.ended() || channel_open_) && !session_.ending()) {
      pending_ = {};
      CORDON_TRY(loop_.RunOnce(terminal_ ? terminal_->Watch() : std::nullopt));
      if (session_.ending()) break;
      if (pending_.channel != 0) CORDON_TRY(OnMessage());
      if (pending_.signals != 0) CORDON_TRY(OnSignal(signals.get()));
      if (session_.ending()) break;
      if (watched_listener_ < 0) WatchListener(listener_ ? listener_.get() : tracer_.listener());
      if ((pending_.listener & POLLIN) != 0) {
        CORDON_TRY(listener_ ? AnswerNotification(listener_.get(), context_)
                             : tracer_.OnNotified());
      } else if (pending_.listener != 0) {
        loop_.Unwatch(watched_listener_);  // It stays open, because a question may yet be answered.
      }
    }
    return llvm::Error::success();
  }

  EventLoop::Callback Note(short Pending::* events) {
    return [this, events] {
      pending_.*events = loop_.reported();
      return llvm::Error::success();
    };
  }

  void WatchListener(int listener) {
    watched_listener_ = listener;
    if (listener >= 0) loop_.WatchDirectly(listener, Note(&Pending::listener));
  }

  llvm::Error OnSignal(int signals) {
    signalfd_siginfo info{};
    if (::read(signals, &info, sizeof info) != sizeof info) return SysError("read", "a signalfd");
    if (info.ssi_signo == SIGCHLD) return reaper_.OnChildren();
    signals_.OnSignal(info);
    return llvm::Error::success();
  }

  llvm::Error OnMessage() {
    std::optional<Received> received = Receive(sandbox_.channel());
    if (!received) {
      channel_open_ = false;
      loop_.Unwatch(sandbox_.channel());
      return llvm::Error::success();
    }
    switch (received->message.kind) {
      case Message::Kind::kInitReady:
        if (launch_.terminal && remote_ != nullptr) {
          remote_->OnTerminal(std::move(received->fd));
        } else if (launch_.terminal) {
          terminal_.emplace(loop_, *launch_.terminal, std::move(received->fd),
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
        signals_.OnCommandStopped();
        break;
      case Message::Kind::kTerminalSignal:
        signals_.Forward(received->message.value, /*for_job=*/true);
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
      CORDON_ASSIGN(executable_->digest, ProgramDigest(received.fd.get(), executable_->path));
    }
    context_.log.set_command(received.sender);
    CORDON_TRY(session_.Each(&Service::OnWorkloadReady, received.sender));
    return launch_.mode == FilterMode::kTraced ? tracer_.Attach(received.sender)
                                               : llvm::Error::success();
  }

  // The command starts once init has protected itself and the workload's process is being traced.
  llvm::Error ReleaseWhenReady() {
    if (++ready_ != 2 || session_.ending()) return llvm::Error::success();
    if (remote_ != nullptr)
      CORDON_TRY(remote_->OnReady(executable_, std::exchange(program_, {}).get()));
    if (session_.is_on_standby()) {
      sandbox_.DeferClock();
      CORDON_TRY(session_.WhenInUse([this] { return sandbox_.StartClock(); }));
    }
    return sandbox_.Release();
  }

  Remote* remote_;
  UniqueFd program_;  // The command's file, until it is given to `remote_`.
  Session& session_;
  EventLoop& loop_ = session_.loop();
  Sandbox& sandbox_;
  const LaunchSpec& launch_;
  const InterceptContext& context_;
  Runtime* runtime_;
  Tracer tracer_{context_};
  Reaper reaper_{sandbox_, tracer_, session_};
  std::optional<TerminalRelay> terminal_;
  SignalRelay signals_{sandbox_, runtime_, terminal_};
  UniqueFd listener_;  // Of a workload that is not traced.
  int watched_listener_ = -1;
  Pending pending_;
  std::optional<audit::ExecutableFacts> executable_;
  std::optional<Message> last_;
  int ready_ = 0;
  bool channel_open_ = true;
};

}  // namespace

sigset_t BlockMonitorSignals() {
  ::signal(SIGCHLD, SIG_DFL);  // If SIGCHLD were ignored, no child could be waited for.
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
