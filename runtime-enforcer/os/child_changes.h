// Waits for children and traced threads, fairly and at a cost that idle threads do not raise.
//
// Asking the kernel for "any child" walks the list of all of them, newest first, and takes the
// first that has changed. Busy new threads would starve the old ones. So each round takes every
// change before any thread is resumed. It asks by id for the threads that stopped lately, and
// searches the whole list only so often that searching takes a tenth of the time.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <vector>

namespace cordon::enforcer {

struct ChildChange {
  pid_t child;
  int status;
};

class ChildChanges {
 public:
  enum class Search { kIfDue, kNow };

  // The resource use of `measured` is kept when it ends. Summing it up takes a walk over all
  // threads of a process, so it is not asked for otherwise.
  explicit ChildChanges(pid_t measured = -1) : measured_(measured) {}

  // At most one change of each child, those that have ended first. It never blocks. Only after kNow
  // does an empty result mean that no child has changed.
  std::vector<ChildChange> Take(Search search);

  const rusage& usage() const { return usage_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool TakeFrom(pid_t child, std::map<pid_t, int>& taken);
  void SearchAll(std::map<pid_t, int>& taken);

  pid_t measured_;
  rusage usage_{};
  std::map<pid_t, uint64_t> recent_;  // Each with the number of searches before its last stop.
  uint64_t searches_ = 0;
  Clock::time_point next_search_;
};

}  // namespace cordon::enforcer
