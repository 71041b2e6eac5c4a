// The gateway's EventLoop, and Trigger, which ties a watch or a timer to an object's lifetime.
#pragma once

#include <chrono>
#include <functional>

#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer {

using SteadyClock = std::chrono::steady_clock;

// Opens the loop's descriptor, so call it before the gateway confines itself.
void StartLoop();

// Waits for something to happen, and runs its callbacks.
void RunLoopOnce();

// Calls back while a descriptor is ready, or once after a time. It must outlive its own callback,
// and be stopped before its descriptor is closed.
class Trigger {
 public:
  explicit Trigger(std::function<void()> callback) : callback_(std::move(callback)) {}
  Trigger(const Trigger&) = delete;
  Trigger& operator=(const Trigger&) = delete;
  ~Trigger() { Stop(); }

  void Watch(int fd, bool readable, bool writable);
  void After(std::chrono::milliseconds delay);
  void Stop();

  bool armed() const { return watched_.fd >= 0 || timer_; }

 private:
  llvm::Error Fire();

  std::function<void()> callback_;
  pollfd watched_{-1};
  std::optional<EventLoop::Timer> timer_;
};

}  // namespace cordon::enforcer
