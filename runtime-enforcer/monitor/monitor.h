// The monitor's loop: from the sandbox's first message until its last process has gone.
#pragma once

#include <signal.h>

#include "audit/store/run_facts.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/interceptor.h"
#include "runtime-enforcer/sandbox/launch_spec.h"
#include "runtime-enforcer/sandbox/sandbox.h"

namespace cordon::enforcer {

// Blocks the signals that the monitor reads, for the rest of the process, so that none can end it
// between the start of a run and its record. Returns the previous mask.
sigset_t BlockMonitorSignals();

struct Supervision {
  audit::RunEnd end;
  Interrupt interrupt = Interrupt::kNone;
};

// For a monitor inside a guest, whose user and journal are on the host.
class Remote {
 public:
  // The master side of the sandbox's terminal.
  virtual void OnTerminal(UniqueFd master) = 0;
  // The command starts when this returns. `file` is its program, or -1, and has no digest yet.
  virtual llvm::Error OnReady(std::optional<audit::ExecutableFacts> executable, int file) = 0;
  virtual llvm::Error OnStopped() = 0;

 protected:
  ~Remote() = default;
};

// The monitor's link to the workload when the sandbox's command is only a runtime, such as runsc.
class Runtime {
 public:
  virtual void Signal(int signal, bool for_job) = 0;

  // The monitor sets this, to learn when the command has stopped.
  std::function<void()> on_suspended;

 protected:
  ~Runtime() = default;
};

// Lets the command start and watches it. Whatever happens, nothing is left running afterwards.
Supervision Supervise(Sandbox& sandbox, const LaunchSpec& launch, const InterceptContext& context,
                      Remote* remote = nullptr);
Supervision Supervise(Sandbox& sandbox, const LaunchSpec& launch, const InterceptContext& context,
                      Runtime& runtime);

}  // namespace cordon::enforcer
