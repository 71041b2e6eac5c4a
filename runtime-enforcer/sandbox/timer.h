#pragma once

#include <sys/timerfd.h>

#include <chrono>

#include "support/unique_fd.h"

namespace cordon::enforcer {

// A descriptor that becomes readable once in each `period`, or never if that is zero.
inline UniqueFd StartTimer(std::chrono::milliseconds period) {
  UniqueFd timer(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  const timespec time{period.count() / 1000, period.count() % 1000 * 1000000};
  const itimerspec schedule{time, time};
  return timer && ::timerfd_settime(timer.get(), 0, &schedule, nullptr) == 0 ? std::move(timer)
                                                                             : UniqueFd();
}

}  // namespace cordon::enforcer
