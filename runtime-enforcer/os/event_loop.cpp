#include "runtime-enforcer/os/event_loop.h"

#include <algorithm>

#include <climits>

namespace cordon::enforcer {

void EventLoop::Watch(int fd, short events, Callback ready) {
  watches_[fd] = {events, std::make_shared<Callback>(std::move(ready))};
}

void EventLoop::Every(std::chrono::milliseconds period, Callback tick) {
  timers_.push_back({period, Clock::now() + period, std::move(tick)});
}

void EventLoop::AddWaits(std::vector<pollfd>& waits, int& timeout) {
  for (auto& [fd, watched] : watches_) {
    waits.push_back({fd, watched.events});
    watched.polled = true;
  }
  for (const Timer& timer : timers_) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(timer.due - Clock::now());
    const auto milliseconds = static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT_MAX));
    if (timeout < 0 || milliseconds < timeout) timeout = milliseconds;
  }
}

llvm::Error EventLoop::Dispatch(std::span<const pollfd> waits) {
  for (const pollfd& wait : waits) {
    const auto found = watches_.find(wait.fd);
    if (wait.revents == 0 || found == watches_.end() || !found->second.polled) continue;
    const std::shared_ptr<Callback> ready = found->second.ready;
    CORDON_TRY((*ready)());
  }
  for (Timer& timer : timers_) {
    const Clock::time_point now = Clock::now();
    if (now < timer.due) continue;
    timer.due = now + timer.period;
    CORDON_TRY(timer.tick());
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
