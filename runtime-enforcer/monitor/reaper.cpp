#include "runtime-enforcer/monitor/reaper.h"

#include <sched.h>
#include <sys/wait.h>

#include <csignal>

namespace cordon::enforcer {

llvm::Error Reaper::EndTraced() {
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

llvm::Error Reaper::OnChild(pid_t child, int status, const rusage& usage) {
  if (child == sandbox_.init()) {
    sandbox_.Reaped(usage);
    return llvm::Error::success();
  }
  CORDON_TRY(tracer_.OnStatus(child, status));
  if (WIFSTOPPED(status)) return llvm::Error::success();
  return session_.Each(&Service::OnChildEnded, child, status);
}

// Waking a sleeping monitor costs more than handling a stopped syscall, and stops come in bursts.
// So during a burst the monitor spins for a moment before it goes back to sleep.
pid_t Reaper::NextChild(int& status, rusage& usage) {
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

llvm::Error Reaper::OnChildren() {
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

}  // namespace cordon::enforcer
