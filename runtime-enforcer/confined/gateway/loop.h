// The gateway's one event loop, which is libevent's.
#pragma once

#include <chrono>
#include <functional>

struct event;

namespace cordon::enforcer {

using SteadyClock = std::chrono::steady_clock;

// Opens its descriptors, so it comes before confinement.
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
  ~Trigger();

  void Watch(int fd, bool readable, bool writable);
  void After(std::chrono::milliseconds delay);
  void Stop() { Watch(-1, false, false); }

  bool armed() const { return armed_; }

 private:
  void Assign(int fd, short what);

  std::function<void()> callback_;
  event* event_ = nullptr;
  short what_ = 0;
  bool armed_ = false;
};

}  // namespace cordon::enforcer
