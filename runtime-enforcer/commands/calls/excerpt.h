// Keeps the start and the end of a stream of any length, in bounded memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace cordon::enforcer {

class StreamExcerpt {
 public:
  StreamExcerpt(size_t head_bytes, size_t tail_bytes)
      : head_bytes_(head_bytes), tail_bytes_(tail_bytes) {}

  void Append(std::string_view bytes) {
    total_ += bytes.size();
    const std::string_view first = bytes.substr(0, head_bytes_ - head_.size());
    head_ += first;
    tail_ += bytes.substr(first.size());
    // Trimming only at twice the size keeps the cost for each byte constant.
    if (tail_.size() > 2 * tail_bytes_) tail_.erase(0, tail_.size() - tail_bytes_);
  }

  std::string_view head() const { return head_; }
  std::string_view tail() const {
    return std::string_view(tail_).substr(tail_.size() - std::min(tail_.size(), tail_bytes_));
  }
  uint64_t omitted() const { return total_ - head().size() - tail().size(); }

 private:
  size_t head_bytes_;
  size_t tail_bytes_;
  uint64_t total_ = 0;
  std::string head_;
  std::string tail_;
};

}  // namespace cordon::enforcer
