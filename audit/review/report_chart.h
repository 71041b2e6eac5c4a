// The report's timeline: for each interval, one bar for refusals and one for other events. Each
// series has its own scale, or a few denials would vanish beside a build's thousands of reads.
#pragma once

#include <array>
#include <cstdint>

#include "audit/review/html.h"

namespace cordon::audit {

class Chart {
 public:
  // Times are in microseconds. A time outside the period is clamped to it.
  Chart(int64_t first, int64_t last);

  void Add(int64_t time, bool refused, int64_t count);

  Html Svg() const;

 private:
  static constexpr int kBars = 80;
  using Series = std::array<int64_t, kBars>;

  Html Bars(const Series& series, const char* style, const char* label, int top) const;
  Html Axis(int top) const;

  int64_t first_;
  int64_t step_;
  Series refused_{};
  Series others_{};
};

}  // namespace cordon::audit
