// Waits for the monitor's children and traced threads. It passes each change of state to the
// sandbox, the tracer or the services.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "runtime-enforcer/monitor/session.h"
#include "runtime-enforcer/monitor/tracer.h"
#include "runtime-enforcer/os/busy_wait.h"
#include "runtime-enforcer/os/child_changes.h"
#include "runtime-enforcer/sandbox/sandbox.h"

namespace cordon::enforcer {

class Reaper {
 public:
  Reaper(Sandbox& sandbox, Tracer& tracer, Session& session)
      : sandbox_(sandbox), tracer_(tracer), session_(session), changes_(sandbox.init()) {}

  // Handles a SIGCHLD. It takes a bounded number of changes, so that a busy workload cannot keep
  // the monitor from its other work, and raises SIGCHLD again if there may be more.
  llvm::Error OnChildren();

  // Kills each traced thread and waits for it. Without a pid namespace, they do not die with init.
  llvm::Error EndTraced();

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<ChildChange> NextChanges();
  llvm::Error OnChanges(const std::vector<ChildChange>& changes);
  llvm::Error OnChild(pid_t child, int status);

  Sandbox& sandbox_;
  Tracer& tracer_;
  Session& session_;
  ChildChanges changes_;
  BusyWait busy_;
  bool in_burst_ = false;
  std::optional<Clock::time_point> idle_since_;
};

}  // namespace cordon::enforcer
