// Small adapters between the server's callbacks, which cannot fail, and its event loop.
#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer::serve {

// Makes a function that returns nothing into one that returns success.
template <typename Function>
auto Infallible(Function function) {
  return [function = std::move(function)](auto&&... arguments) mutable -> llvm::Error {
    function(std::forward<decltype(arguments)>(arguments)...);
    return llvm::Error::success();
  };
}

// Calls `function` once the callbacks that are running have returned. Functions run in the order in
// which they were given.
template <typename Function>
void Later(EventLoop& loop, Function function) {
  loop.After({}, Infallible(std::move(function)));
}

// Keeps an object alive until then, since one of those callbacks may be its own.
template <typename Pointer>
void DropLater(EventLoop& loop, Pointer pointer) {
  Later(loop, [pointer = std::move(pointer)] {});
}

// At most one timer, which does not outlive its owner.
class Alarm {
 public:
  explicit Alarm(EventLoop& loop) : loop_(loop) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() { Clear(); }

  bool is_set() const { return timer_.has_value(); }

  template <typename Function>
  void Set(std::chrono::milliseconds delay, Function due) {
    Clear();
    timer_ = loop_.After(delay, Infallible([this, due] {
                           timer_.reset();
                           due();
                         }));
  }

  void Clear() {
    if (timer_) loop_.Cancel(*timer_);
    timer_.reset();
  }

 private:
  EventLoop& loop_;
  std::optional<EventLoop::Timer> timer_;
};

}  // namespace cordon::enforcer::serve
