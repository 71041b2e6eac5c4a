// Ends a run whose overlay holds more than its `size`. The changes are kept.
//
// An ordinary user cannot set a quota, so this measures. It asks often how full the store's disk
// is, which is cheap, and adds up the overlay's files when the disk has filled by enough to matter.
#pragma once

#include <chrono>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/limits/hit_log.h"

namespace cordon::enforcer {

class SizeWatch {
 public:
  // `upper` is the folder with the overlay's changes.
  SizeWatch(const Setting<uint64_t>& size, std::string upper, LiveRun& run);

  // Journals the hit, if there was one, and makes it the outcome.
  llvm::Error Finish(audit::Outcome& outcome);

 private:
  using Clock = std::chrono::steady_clock;

  void Check();
  void Measure();
  uint64_t UsedOnDisk() const;
  audit::Outcome Exceeded() const;

  uint64_t limit_;
  std::string upper_;
  LiveRun& run_;
  HitLog hits_;
  uint64_t size_ = 0;  // When it was last measured.
  uint64_t disk_ = 0;  // The least that the disk has held since.
  uint64_t first_disk_ = 0;
  Clock::time_point measured_;
  Clock::duration cost_{};
};

}  // namespace cordon::enforcer
