#include "runtime-enforcer/confined/gateway/loop.h"

#include <sched.h>

#include "support/error.h"

namespace cordon::enforcer {
namespace {

EventLoop& GatewayLoop() {
  static EventLoop loop;
  return loop;
}

uint64_t callbacks_run = 0;
bool has_spare_cpu = false;

void Dispatch(std::optional<std::chrono::milliseconds> limit) {
  CORDON_CHECK(!llvm::errorToBool(GatewayLoop().RunOnce(limit)), "the kernel has room for a watch");
}

}  // namespace

void StartLoop() {
  cpu_set_t cpus;
  has_spare_cpu = ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1;
  GatewayLoop();
}

// Waking a sleeping gateway costs more than passing on a small message. So during a burst of
// events, it spins for a moment before it goes back to sleep.
void RunLoopOnce() {
  constexpr std::chrono::microseconds kMoment(100);
  static bool in_burst = false;
  const SteadyClock::time_point limit = SteadyClock::now() + kMoment;
  const uint64_t before = callbacks_run;
  while (in_burst && SteadyClock::now() < limit) {
    Dispatch(std::chrono::milliseconds(0));
    if (callbacks_run != before) return;
    ::sched_yield();
  }
  Dispatch(std::nullopt);
  in_burst = has_spare_cpu && SteadyClock::now() < limit;
}

llvm::Error Trigger::Fire() {
  timer_.reset();
  ++callbacks_run;
  callback_();
  return llvm::Error::success();
}

void Trigger::Watch(int fd, bool readable, bool writable) {
  const short events = (readable ? POLLIN : 0) | (writable ? POLLOUT : 0);
  if (fd != watched_.fd || events == 0) Stop();
  if (events == watched_.events) return;
  watched_ = {fd, events};
  GatewayLoop().Watch(fd, events, [this] { return Fire(); });
}

void Trigger::After(std::chrono::milliseconds delay) {
  Stop();
  timer_ = GatewayLoop().After(delay, [this] { return Fire(); });
}

void Trigger::Stop() {
  if (watched_.fd >= 0) GatewayLoop().Unwatch(watched_.fd);
  if (timer_) GatewayLoop().Cancel(*timer_);
  watched_ = {-1};
  timer_.reset();
}

}  // namespace cordon::enforcer
