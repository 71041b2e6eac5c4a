// Avoids gmtime_r, which reads the time zone's file, and printf, which costs as much as the rest of
// a journal line.
#include "audit/journal/timestamp.h"

namespace cordon::audit {

namespace chrono = std::chrono;

Time Now() { return chrono::floor<chrono::microseconds>(chrono::system_clock::now()); }

std::string FormatTime(Time time) {
  const auto midnight = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss clock(time - midnight);
  std::string text = "0000-00-00T00:00:00.000000Z";
  const auto put = [&text](size_t last_digit, uint64_t value) {
    for (; value != 0; value /= 10) text[last_digit--] = static_cast<char>('0' + value % 10);
  };
  put(3, static_cast<int>(date.year()));
  put(6, static_cast<unsigned>(date.month()));
  put(9, static_cast<unsigned>(date.day()));
  put(12, clock.hours().count());
  put(15, clock.minutes().count());
  put(18, clock.seconds().count());
  put(25, clock.subseconds().count());
  return text;
}

}  // namespace cordon::audit
