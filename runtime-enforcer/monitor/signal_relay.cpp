#include "runtime-enforcer/monitor/signal_relay.h"

#include <utility>

#include "runtime-enforcer/sandbox/channel.h"

namespace cordon::enforcer {
namespace {

sigset_t SignalSet(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

}  // namespace

sigset_t MonitorSignals() {
  return SignalSet({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP,
                    SIGCONT, SIGWINCH, SIGPIPE, SIGXFSZ});
}

void SignalRelay::OnSignal(const signalfd_siginfo& info) {
  const int signal = static_cast<int>(info.ssi_signo);
  if (signal == SIGPIPE || signal == SIGXFSZ) return;  // The write that caused it fails instead.
  if (signal == SIGWINCH && terminal_) return terminal_->Resize();
  if (signal == SIGTSTP) asked_to_stop_ = true;
  const bool from_terminal = info.ssi_code == SI_KERNEL;
  if (signal == SIGINT && from_terminal) interrupt_ = Interrupt::kSelf;
  Forward(signal, from_terminal || signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP ||
                      signal == SIGCONT);
}

void SignalRelay::Forward(int signal, bool for_job) {
  if (runtime_ != nullptr) return runtime_->Signal(signal, for_job);
  Send(sandbox_.channel(),
       {for_job ? Message::Kind::kSignalGroup : Message::Kind::kSignalCommand, signal});
}

// The user's shell sees a stopped job only if the monitor stops too. If no user asked for the stop,
// the monitor goes on.
void SignalRelay::OnCommandStopped() {
  const bool raw = terminal_ && terminal_->is_raw();
  if (!std::exchange(asked_to_stop_, false) && !raw) return;
  if (terminal_) terminal_->Leave();
  // In raw mode, Ctrl-Z sent no signal to the rest of the pipeline, so the monitor sends it.
  ::kill(raw && terminal_->TakeKey(VSUSP) ? 0 : ::getpid(), SIGTSTP);
  const sigset_t stop = SignalSet({SIGTSTP});
  ::sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  ::sigprocmask(SIG_BLOCK, &stop, nullptr);
  // This merges with the SIGCONT that woke the monitor, or replaces it if the stop was ignored.
  ::kill(::getpid(), SIGCONT);
}

Interrupt SignalRelay::TakeInterrupt() {
  return terminal_ && terminal_->TakeKey(VINTR) ? Interrupt::kWholeJob : interrupt_;
}

}  // namespace cordon::enforcer
