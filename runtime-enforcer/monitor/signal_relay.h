// Passes the monitor's signals on to the workload, and stops the monitor when the command stops, so
// that the user's shell sees an ordinary job.
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#include <optional>

#include "runtime-enforcer/monitor/monitor.h"
#include "runtime-enforcer/monitor/terminal.h"

namespace cordon::enforcer {

// The signals that the monitor blocks and reads from a signalfd.
sigset_t MonitorSignals();

class SignalRelay {
 public:
  // Signals go to `runtime` if there is one, and otherwise to the sandbox's init.
  SignalRelay(Sandbox& sandbox, Runtime* runtime, std::optional<TerminalRelay>& terminal)
      : sandbox_(sandbox), runtime_(runtime), terminal_(terminal) {}

  // Handles any of MonitorSignals except SIGCHLD.
  void OnSignal(const signalfd_siginfo& info);
  void Forward(int signal, bool for_job);
  void OnCommandStopped();

  // Whether the user pressed Ctrl-C. Call it once, before the terminal is closed.
  Interrupt TakeInterrupt();

 private:
  Sandbox& sandbox_;
  Runtime* runtime_;
  std::optional<TerminalRelay>& terminal_;
  Interrupt interrupt_ = Interrupt::kNone;
  bool asked_to_stop_ = false;
};

}  // namespace cordon::enforcer
