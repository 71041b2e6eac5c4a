// Calls functions when descriptors are ready and when timers are due. The monitor, the gateway and
// the porter each run one. It uses epoll, so the cost of a round does not grow with the number of
// idle descriptors.
#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// A callback may add and remove any watch or timer, including its own.
class EventLoop {
 public:
  using Callback = std::function<llvm::Error()>;
  using Clock = std::chrono::steady_clock;
  using Timer = std::pair<Clock::time_point, uint64_t>;  // When it is due, and a serial number.

  EventLoop();

  // Calls `ready` in each round in which `fd` has one of poll's `events`, a hang-up or an error. It
  // replaces an earlier watch of `fd`, and starts with the next round. As with poll, a regular file
  // is always ready, and a negative `fd` never is. Call Unwatch before you close the descriptor.
  void Watch(int fd, short events, Callback ready);
  // Like Watch with POLLIN, for one descriptor whose waker passes its processor to us. That hint is
  // lost in epoll.
  void WatchDirectly(int fd, Callback ready);
  void Unwatch(int fd);

  Timer After(std::chrono::milliseconds delay, Callback due);
  void Cancel(Timer timer) { timers_.erase(timer); }
  void Every(std::chrono::milliseconds period, Callback tick);

  // One round: waits until something happens or `limit` has passed, calls the watches in the order
  // of their descriptors, and then the timers. It stops at the first error.
  llvm::Error RunOnce(std::optional<std::chrono::milliseconds> limit = {});

  // Inside a watch's callback, the events that its descriptor had.
  short reported() const { return reported_; }

 private:
  struct Watched {
    short events = 0;
    std::shared_ptr<Callback> ready;  // Shared, so that it survives if it unwatches itself.
    // The round in which it was set. An event of that round may be for a descriptor that has since
    // been closed, and whose number was reused.
    uint64_t round = 0;
  };
  struct Scheduled {
    Callback callback;
    std::optional<std::chrono::milliseconds> period;
  };

  llvm::Error Collect(std::optional<std::chrono::milliseconds> limit);
  llvm::Error RunTimers();

  UniqueFd epoll_;
  int failure_ = 0;  // The errno of a failed setup, which the next round reports.
  std::unordered_map<int, Watched> watches_;
  int direct_ = -1;
  std::set<int> always_ready_;  // The files that epoll refuses.
  std::map<Timer, Scheduled> timers_;
  std::vector<std::pair<int, short>> ready_;
  uint64_t round_ = 0;
  uint64_t timers_made_ = 0;
  short reported_ = 0;
};

}  // namespace cordon::enforcer
