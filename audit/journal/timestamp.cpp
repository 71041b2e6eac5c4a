// Avoids gmtime_r, which reads the time zone's file, and printf, which costs as much as the rest of
// a journal line.
#include "audit/journal/timestamp.h"

#include <charconv>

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

std::optional<Time> ParseTime(std::string_view text) {
  if (text.size() != FormatTime({}).size()) return std::nullopt;
  const auto number = [text](size_t first, size_t count) {
    unsigned value = 0;
    std::from_chars(&text[first], &text[first + count], value);
    return static_cast<int>(value);
  };
  const chrono::year_month_day date = chrono::year(number(0, 4)) / number(5, 2) / number(8, 2);
  if (!date.ok()) return std::nullopt;
  const Time time = chrono::sys_days(date) + chrono::hours(number(11, 2)) +
                    chrono::minutes(number(14, 2)) + chrono::seconds(number(17, 2)) +
                    chrono::microseconds(number(20, 6));
  return FormatTime(time) == text ? std::optional(time) : std::nullopt;
}

}  // namespace cordon::audit
