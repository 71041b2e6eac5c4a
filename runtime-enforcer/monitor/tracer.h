// Stops calls with SECCOMP_RET_TRACE. A signal cannot interrupt such a stop, so a call that is only
// observed returns what it would have, and a denied one always gets its errno.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <vector>

#include "runtime-enforcer/monitor/interceptor.h"
#include "runtime-enforcer/monitor/quick_stops.h"

namespace cordon::enforcer {

class Tracer {
 public:
  explicit Tracer(const InterceptContext& context);

  // Traces the process and all its future threads and children. They die with the monitor.
  llvm::Error Attach(pid_t process);

  // Takes each wait status of a traced thread. After an error the thread stays stopped.
  llvm::Error OnStatus(pid_t thread, int status);

  // Where quick stops arrive, once the command is being executed. Otherwise -1.
  int listener() const { return quick_.listener(); }
  llvm::Error OnNotified();

  // Kills each traced thread, and each that appears later.
  void KillAll();
  bool has_threads() const { return !threads_.empty(); }

 private:
  llvm::Error OnCall(pid_t thread);
  llvm::Error Proceed(pid_t thread, const SyscallProbe& probe);
  llvm::Error Hold(pid_t thread, const SyscallProbe& probe, const Decision& decision);
  llvm::Error OnSignal(pid_t thread, int signal);
  llvm::Error OnExit(pid_t thread);
  llvm::Error OnReturned(pid_t thread, bool was_cloning);
  llvm::Error OnEnded(pid_t thread, int status);
  void OnNewTask(pid_t parent, bool is_thread);
  bool HasOwnDescriptors(pid_t thread) const;
  llvm::Error RecordIfDecided(pid_t thread, Action action);

  const InterceptContext& context_;
  QuickStops quick_{context_};
  // By number, the calls that the policy allows and only an observer stops. They need no decision.
  std::vector<bool> only_observed_;
  std::map<pid_t, uint64_t> held_;  // Threads that wait for an answer, each with its question.
  uint64_t questions_ = 0;
  std::set<pid_t> threads_;
  std::set<pid_t>
      unreported_;  // Children that had not stopped yet when their parents told of them.
  bool killing_ = false;
  std::set<pid_t> cloning_;         // Threads inside a fork that has not reported a child yet.
  std::map<pid_t, int64_t> calls_;  // Of each process that has a mark, for when it has died.
};

// Whether this host lets a process trace a child that is in its own user namespace.
bool CanTrace();

// Whether a tracer must stop each thread that exits, to see what `kill-thread` did.
bool KillsThreads(const SyscallRules& rules);

}  // namespace cordon::enforcer
