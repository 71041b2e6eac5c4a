// Keeps a flood of events from filling the disk. What is left out is counted.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "audit/journal/event.h"
#include "support/error.h"

namespace cordon::enforcer {

using EventSink = std::function<llvm::Error(const audit::Event&)>;

// Folds events of one kind. After the first few, one line with a count stands for a growing number
// of events. Alerts cannot wait for that line, so the sink also gets each folded event at once,
// with a count of 0.
class Fold {
 public:
  static constexpr uint64_t kUsual = 100;

  llvm::Error Add(audit::Event event, uint64_t one_by_one, const EventSink& sink) {
    latest_ = std::move(event);
    if (++total_ <= one_by_one) return sink(latest_);
    ++unwritten_;
    latest_.count = 0;
    latest_.details.push_back({"foretold", std::string()});  // Empty text is not journalled.
    CORDON_TRY(sink(latest_));
    // Flush at each power of two, so that a crash loses at most half of the count.
    return total_ >= kUsual && std::has_single_bit(total_) ? Flush(sink) : llvm::Error::success();
  }

  // Journals the events that have only been counted so far.
  llvm::Error Flush(const EventSink& sink) {
    if (unwritten_ == 0) return llvm::Error::success();
    latest_.count = std::exchange(unwritten_, 0);
    return sink(latest_);
  }

  uint64_t total() const { return total_; }
  const audit::Event& latest() const { return latest_; }

 private:
  audit::Event latest_;
  uint64_t total_ = 0;
  uint64_t unwritten_ = 0;
};

// How much of the journal one run's events of a kind may take before they are folded.
class ByteBudget {
 public:
  // `text` is the length of what varies in the line.
  bool Spend(uint64_t text) {
    constexpr uint64_t kFixedPart = 220;
    left_ -= std::min(left_, kFixedPart + text);
    return left_ > 0;
  }

 private:
  uint64_t left_ = uint64_t{256} << 20;
};

}  // namespace cordon::enforcer
