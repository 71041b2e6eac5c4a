#include "runtime-enforcer/confined/gateway/loop.h"

#include <event2/event.h>
#include <sched.h>

#include "support/error.h"

namespace cordon::enforcer {
namespace {

event_base* Base() {
  static event_base* const base = [] {
    event_config* const config = ::event_config_new();
    ::event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    event_base* const made = ::event_base_new_with_config(config);
    ::event_config_free(config);
    CORDON_CHECK(made != nullptr, "the kernel has epoll");
    return made;
  }();
  return base;
}

uint64_t callbacks_run = 0;
bool has_spare_cpu = false;

void Dispatch(int flags) {
  CORDON_CHECK(::event_base_loop(Base(), flags) == 0, "the loop has work");
}

}  // namespace

void StartLoop() {
  cpu_set_t cpus;
  has_spare_cpu = ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1;
  Base();
}

// Waking a sleeping gateway costs more than passing on a small message. So while things follow each
// other closely, it looks for the next for a moment before it sleeps.
void RunLoopOnce() {
  constexpr std::chrono::microseconds kMoment(100);
  static bool in_burst = false;
  const SteadyClock::time_point limit = SteadyClock::now() + kMoment;
  const uint64_t before = callbacks_run;
  while (in_burst && SteadyClock::now() < limit) {
    Dispatch(EVLOOP_ONCE | EVLOOP_NONBLOCK);
    if (callbacks_run != before) return;
    ::sched_yield();
  }
  Dispatch(EVLOOP_ONCE);
  in_burst = has_spare_cpu && SteadyClock::now() < limit;
}

Trigger::~Trigger() {
  if (event_ != nullptr) ::event_free(event_);
}

void Trigger::Assign(int fd, short what) {
  const auto fire = [](evutil_socket_t /*fd*/, short happened, void* self) {
    auto* const trigger = static_cast<Trigger*>(self);
    if (happened == EV_TIMEOUT) trigger->armed_ = false;
    ++callbacks_run;
    trigger->callback_();
  };
  if (event_ == nullptr) {
    event_ = ::event_new(Base(), fd, what, fire, this);
    CORDON_CHECK(event_ != nullptr, "there is memory");
  } else {
    ::event_assign(event_, Base(), fd, what, fire, this);
  }
  armed_ = true;
}

void Trigger::Watch(int fd, bool readable, bool writable) {
  const short what = (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0);
  if (what != 0 && what == what_) return;
  if (std::exchange(armed_, false)) ::event_del(event_);
  what_ = what;
  if (what == 0) return;
  Assign(fd, what | EV_PERSIST);
  ::event_add(event_, nullptr);
}

void Trigger::After(std::chrono::milliseconds delay) {
  Stop();
  Assign(-1, 0);
  const timeval time{delay.count() / 1000, delay.count() % 1000 * 1000};
  ::event_add(event_, &time);
}

}  // namespace cordon::enforcer
