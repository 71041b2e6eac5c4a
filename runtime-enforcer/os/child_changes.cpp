#include "runtime-enforcer/os/child_changes.h"

#include <sys/wait.h>

#include <algorithm>

namespace cordon::enforcer {

bool ChildChanges::TakeFrom(pid_t child, std::map<pid_t, int>& taken) {
  int status = 0;
  if (::wait4(child, &status, WNOHANG | __WALL, child == measured_ ? &usage_ : nullptr) != child)
    return false;
  taken[child] = status;  // A stopped thread changes again if it is killed.
  return true;
}

void ChildChanges::SearchAll(std::map<pid_t, int>& taken) {
  constexpr Clock::duration kLongestPause = std::chrono::milliseconds(5);
  while (true) {
    const Clock::time_point start = Clock::now();
    siginfo_t info{};
    if (::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || info.si_pid == 0) {
      const Clock::time_point end = Clock::now();
      next_search_ = end + std::min(10 * (end - start), kLongestPause);
      break;
    }
    TakeFrom(info.si_pid, taken);
  }
  ++searches_;
  std::erase_if(recent_, [&](const auto& entry) { return entry.second + 2 < searches_; });
}

std::vector<ChildChange> ChildChanges::Take(Search search) {
  std::map<pid_t, int> taken;
  for (const auto& [thread, when] : recent_) TakeFrom(thread, taken);
  if (search == Search::kNow || Clock::now() >= next_search_) SearchAll(taken);

  std::vector<ChildChange> changes;
  for (const auto& [child, status] : taken) {
    if (WIFSTOPPED(status)) continue;
    recent_.erase(child);
    changes.push_back({child, status});
  }
  for (const auto& [child, status] : taken) {
    if (!WIFSTOPPED(status)) continue;
    recent_[child] = searches_;
    changes.push_back({child, status});
  }
  return changes;
}

}  // namespace cordon::enforcer
