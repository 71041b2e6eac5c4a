// Waits without sleeping, where an answer is due within microseconds and a wake-up would take
// longer. That pays only while the processor has nothing else to do: on a busy host, each yield
// gives away a whole time slice, and no event cuts it short.
#pragma once

#include <sched.h>

#include <chrono>

namespace cordon::enforcer {

class BusyWait {
 public:
  // Yields once. False if the caller should sleep instead.
  bool Pause() {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kLongYield(500);
    constexpr int kRestPerLoss = 50;
    const Clock::time_point start = Clock::now();
    if (start < rests_until_) return false;
    ::sched_yield();
    const Clock::duration lost = Clock::now() - start;
    if (lost > kLongYield) rests_until_ = start + kRestPerLoss * lost;
    return true;
  }

 private:
  std::chrono::steady_clock::time_point rests_until_;
};

}  // namespace cordon::enforcer
