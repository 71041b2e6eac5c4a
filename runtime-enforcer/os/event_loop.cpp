#include "runtime-enforcer/os/event_loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>

#include <climits>

namespace cordon::enforcer {

static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT && EPOLLRDHUP == POLLRDHUP &&
              EPOLLHUP == POLLHUP && EPOLLERR == POLLERR);

EventLoop::EventLoop() : epoll_(::epoll_create1(EPOLL_CLOEXEC)), failure_(epoll_ ? 0 : errno) {}

void EventLoop::Watch(int fd, short events, Callback ready) {
  if (fd < 0) return;
  const auto [entry, is_new] = watches_.try_emplace(fd);
  const bool changed = is_new || (entry->second.events != events && !always_ready_.contains(fd));
  entry->second = {events, std::make_shared<Callback>(std::move(ready)), round_};
  epoll_event wanted{.events = static_cast<uint16_t>(events), .data = {.fd = fd}};
  if (!changed ||
      ::epoll_ctl(epoll_.get(), is_new ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, &wanted) == 0)
    return;
  if (errno == EPERM) {
    always_ready_.insert(fd);
  } else if (failure_ == 0) {
    failure_ = errno;
  }
}

void EventLoop::WatchDirectly(int fd, Callback ready) {
  direct_ = fd;
  watches_[fd] = {POLLIN, std::make_shared<Callback>(std::move(ready)), round_};
}

void EventLoop::Unwatch(int fd) {
  if (fd == direct_) direct_ = -1;
  if (watches_.erase(fd) > 0 && always_ready_.erase(fd) == 0)
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

EventLoop::Timer EventLoop::After(std::chrono::milliseconds delay, Callback due) {
  const Timer timer{Clock::now() + delay, ++timers_made_};
  timers_[timer] = {std::move(due)};
  return timer;
}

void EventLoop::Every(std::chrono::milliseconds period, Callback tick) {
  timers_[After(period, std::move(tick))].period = period;
}

llvm::Error EventLoop::RunOnce(std::optional<std::chrono::milliseconds> limit) {
  ++round_;
  CORDON_TRY(Collect(limit));
  for (const auto& [fd, events] : ready_) {
    const auto found = watches_.find(fd);
    if (found == watches_.end() || found->second.round == round_) continue;
    const std::shared_ptr<Callback> ready = found->second.ready;
    reported_ = events;
    CORDON_TRY((*ready)());
  }
  return RunTimers();
}

llvm::Error EventLoop::Collect(std::optional<std::chrono::milliseconds> limit) {
  if (failure_ != 0) return SysError("watch", "a descriptor", failure_);
  ready_.clear();
  for (const int fd : always_ready_) {
    if (const int events = watches_[fd].events & (POLLIN | POLLOUT))
      ready_.emplace_back(fd, events);
  }
  if (!timers_.empty()) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first.first - Clock::now());
    limit = std::min(left, limit.value_or(left));
  }
  if (!ready_.empty()) limit = std::chrono::milliseconds(0);
  int timeout = limit ? static_cast<int>(std::clamp<int64_t>(limit->count(), 0, INT_MAX)) : -1;
  int count = 1;
  if (direct_ >= 0) {
    std::array<pollfd, 2> both = {{{direct_, POLLIN}, {epoll_.get(), POLLIN}}};
    count = ::poll(both.data(), both.size(), std::exchange(timeout, 0));
    if (both[0].revents != 0) ready_.emplace_back(direct_, both[0].revents);
    if (count > 0 && both[1].revents == 0) count = 0;
  }
  std::array<epoll_event, 256> events;
  if (count > 0)
    count = ::epoll_pwait(epoll_.get(), events.data(), events.size(), timeout, nullptr);
  if (count < 0 && errno != EINTR) return SysError("wait for", "descriptors");
  for (int i = 0; i < count; ++i)
    ready_.emplace_back(int{events[i].data.fd}, static_cast<short>(events[i].events));
  std::ranges::sort(ready_);
  return llvm::Error::success();
}

llvm::Error EventLoop::RunTimers() {
  // A timer that a callback sets is not due before `now`, so it cannot keep the round from ending.
  const Clock::time_point now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first.first < now) {
    auto timer = timers_.extract(timers_.begin());
    const Scheduled& scheduled = timer.mapped();
    llvm::Error error = scheduled.callback();
    if (scheduled.period) {
      timer.key().first = now + *scheduled.period;
      timers_.insert(std::move(timer));
    }
    if (error) return error;
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
