// The descriptors and timers that services add to the monitor's poll.
#pragma once

#include <poll.h>

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

class EventLoop {
 public:
  using Callback = std::function<llvm::Error()>;

  void Watch(int fd, short events, Callback ready);
  void Unwatch(int fd) { watches_.erase(fd); }
  void Every(std::chrono::milliseconds period, Callback tick);

  // Appends what to poll for, and shortens poll's `timeout` to the next tick.
  void AddWaits(std::vector<pollfd>& waits, int& timeout);

  // `waits` is what AddWaits appended, after poll.
  llvm::Error Dispatch(std::span<const pollfd> waits);

 private:
  using Clock = std::chrono::steady_clock;
  struct Watched {
    short events = 0;
    std::shared_ptr<Callback> ready;  // Shared, so that it may unwatch itself.
    bool polled = false;  // A descriptor that was opened since may have a closed one's number.
  };
  struct Timer {
    std::chrono::milliseconds period;
    Clock::time_point due;
    Callback tick;
  };

  std::map<int, Watched> watches_;
  std::list<Timer> timers_;
};

}  // namespace cordon::enforcer
