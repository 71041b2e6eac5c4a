// Limits a guest's use of the host's files to the policy's `io` and `vm { disk }`.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <thread>

namespace cordon::enforcer::vm {

class Pace {
 public:
  explicit Pace(uint64_t bytes_a_second) : rate_(bytes_a_second) {}  // 0 is unbounded.

  // Waits for as long as `bytes` take at the rate. Idle time earns a small credit.
  void Spend(uint64_t bytes) {
    if (rate_ == 0) return;
    due_ = std::max(due_, Clock::now() - std::chrono::milliseconds(100)) +
           std::chrono::nanoseconds(bytes * 1'000'000'000 / rate_);
    std::this_thread::sleep_until(due_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  uint64_t rate_;
  Clock::time_point due_;
};

// Removing a file frees no space here, because it may still be open, or may have been the user's.
class Space {
 public:
  static constexpr uint64_t kEntryBytes = 4096;

  Space(std::optional<uint64_t> bytes, std::function<void()> on_full)
      : left_(bytes), on_full_(std::move(on_full)) {}

  bool bounded() const { return left_.has_value(); }
  bool Admits(uint64_t bytes) const {
    if (!left_ || bytes <= *left_) return true;
    on_full_();
    return false;
  }
  void Spend(uint64_t bytes) {
    if (left_) *left_ -= std::min(*left_, bytes);
  }

 private:
  std::optional<uint64_t> left_;
  std::function<void()> on_full_;
};

}  // namespace cordon::enforcer::vm
