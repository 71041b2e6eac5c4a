// Stops a traced workload's commonest path calls by seccomp notification. The kernel then passes
// the processor straight from the thread to the monitor and back, at about a third of the cost of a
// ptrace stop. The tracer makes up for the two things that a notification lacks:
//
// - A signal that comes before the monitor has read the call would make it fail with EINTR. The
//   tracer sees each signal first, and has the kernel repeat the call after the handler.
// - The monitor can neither change the call's arguments nor see its result. When it needs to, it
//   has the thread repeat the call under PTRACE_SYSCALL.
#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <map>
#include <optional>
#include <span>

#include "runtime-enforcer/monitor/interceptor.h"
#include "runtime-enforcer/monitor/listener.h"

namespace cordon::enforcer {

// Turns the observer's `guards` into notifications, where the call, `rules` and this host allow it.
// Returns whether it turned any, in which case the filter needs a listener.
bool Quicken(std::span<SyscallRule> guards, const SyscallRules& rules);

class QuickStops {
 public:
  explicit QuickStops(const InterceptContext& context) : context_(context) {}

  // `process` is stopped at Cordon's own execve, and has the listener as `descriptor`.
  llvm::Error TakeListener(pid_t process, int descriptor);
  int listener() const { return listener_.get(); }

  // Answers the call that is waiting at the listener.
  llvm::Error OnNotified(llvm::function_ref<bool(pid_t)> has_own_descriptors);

  // Sees each wait status before the tracer does. If the thread has stopped only because it repeats
  // a call, it returns the request with which to resume the thread.
  llvm::Expected<std::optional<__ptrace_request>> OnStatus(pid_t thread, int status);

 private:
  using Arguments = decltype(SyscallProbe::args);

  struct Repeat {
    enum class Stage { kInterrupted, kRestarting, kEntered, kAnswered };

    Stage stage = Stage::kInterrupted;
    Arguments written;
    std::optional<Arguments> admitted;  // Set if the observer has already let the call go on.
    bool is_watched = false;
  };

  llvm::Error HaveRepeated(const Notification& call, std::optional<Arguments> admitted);
  llvm::Error OnReturned(pid_t thread, const Repeat& repeat);
  void OnSignal(pid_t thread);

  const InterceptContext& context_;
  UniqueFd listener_;
  std::map<pid_t, Repeat> repeats_;
  // Calls that did run, and that a signal has interrupted as it would outside a sandbox.
  std::map<pid_t, Arguments> interrupted_;
};

}  // namespace cordon::enforcer
