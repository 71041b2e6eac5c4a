// One line on standard error that shows how far long work has come. It appears only on a terminal
// and only once the work has taken a moment, and it is erased at the end.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace cordon::audit {

class Progress {
 public:
  // With kBesideOutput, the work prints as it goes, so the line is not drawn if that output goes to
  // a terminal.
  enum Place { kAlone, kBesideOutput };

  // `total` is in any unit.
  Progress(std::string label, uint64_t total, Place place = kAlone);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Reads the clock, so call it for a batch of work rather than for each event. Any thread may.
  void Advance(uint64_t amount);

 private:
  std::mutex mutex_;
  std::string label_;
  uint64_t total_;
  uint64_t done_ = 0;
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_drawing_;
};

}  // namespace cordon::audit
