#include "runtime-enforcer/monitor/reaper.h"

#include <poll.h>
#include <sys/wait.h>

#include <csignal>

namespace cordon::enforcer {

using Search = ChildChanges::Search;

llvm::Error Reaper::EndTraced() {
  tracer_.KillAll();
  while (tracer_.has_threads()) {
    siginfo_t info{};
    if (::waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL) != 0 && errno != EINTR) break;
    CORDON_TRY(OnChanges(changes_.Take(Search::kNow)));
  }
  return llvm::Error::success();
}

llvm::Error Reaper::OnChild(pid_t child, int status) {
  if (child == sandbox_.init()) {
    sandbox_.Reaped(changes_.usage());
    return llvm::Error::success();
  }
  CORDON_TRY(tracer_.OnStatus(child, status));
  if (WIFSTOPPED(status)) return llvm::Error::success();
  return session_.Each(&Service::OnChildEnded, child, status);
}

// The kernel reports no change twice, so each is handled. Once the run is ending, that kills the
// thread, and no further call is answered.
llvm::Error Reaper::OnChanges(const std::vector<ChildChange>& changes) {
  llvm::Error errors = llvm::Error::success();
  for (const auto [child, status] : changes) {
    if (WIFSTOPPED(status) && (errors || session_.ending())) tracer_.KillAll();
    errors = llvm::joinErrors(std::move(errors), OnChild(child, status));
  }
  return errors;
}

// Waking a sleeping monitor costs more than handling a stopped syscall, and stops come in bursts.
// So during a burst the monitor spins for a moment before it goes back to sleep, or until a quick
// stop needs it.
std::vector<ChildChange> Reaper::NextChanges() {
  constexpr std::chrono::microseconds kMoment(100);
  if (!idle_since_) idle_since_ = Clock::now();
  for (Search search = Search::kIfDue;;) {
    std::vector<ChildChange> changes = changes_.Take(search);
    const bool soon = Clock::now() - *idle_since_ < kMoment;
    if (!changes.empty()) {
      in_burst_ = soon;
      idle_since_.reset();
    }
    if (!changes.empty() || search == Search::kNow) return changes;
    if (pollfd quick{tracer_.listener(), POLLIN}; in_burst_ && ::poll(&quick, 1, 0) > 0)
      in_burst_ = false;
    if (!in_burst_ || !soon || !busy_.Pause()) search = Search::kNow;
  }
}

llvm::Error Reaper::OnChildren() {
  for (size_t handled = 0; handled < 64 && !session_.ending();) {
    const std::vector<ChildChange> changes = NextChanges();
    if (changes.empty()) return llvm::Error::success();
    CORDON_TRY(OnChanges(changes));
    handled += changes.size();
  }
  ::raise(SIGCHLD);
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
