#include "audit/journal/time_span.h"

#include <algorithm>
#include <ctime>
#include <optional>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include "support/quantity.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

namespace chrono = std::chrono;
using namespace std::chrono_literals;

TimeSpan Span(Time begin, Time end) {
  const Time first = chrono::sys_days(0y / 1 / 1);
  const Time last = chrono::sys_days(9999y / 12 / 31) + 24h - 1us;
  return {FormatTime(std::clamp(begin, first, last)), FormatTime(std::clamp(end, first, last))};
}

Time FromLocal(std::tm local) {
  local.tm_isdst = -1;
  return chrono::sys_seconds(chrono::seconds(std::mktime(&local)));
}

// A day is not always 24 hours long.
TimeSpan LocalDay(const std::tm& date) {
  std::tm midnight{.tm_mday = date.tm_mday, .tm_mon = date.tm_mon, .tm_year = date.tm_year};
  const Time begin = FromLocal(midnight);
  ++midnight.tm_mday;
  return Span(begin, FromLocal(midnight));
}

std::tm LocalDate(Time time) {
  const std::time_t seconds = chrono::system_clock::to_time_t(time);
  std::tm local;
  ::tzset();
  ::localtime_r(&seconds, &local);
  return local;
}

std::optional<TimeSpan> ParseAbsolute(llvm::StringRef text) {
  enum Group {
    kYear = 1,
    kMonth,
    kDay,
    kClock,
    kHour,
    kMinute,
    kSeconds,
    kSecond,
    kFraction,
    kZone,
    kZoneHour,
    kZoneMinute
  };
  const llvm::Regex pattern(
      "^([0-9]{4})-([0-9]{2})-([0-9]{2})"
      "([Tt ]([01][0-9]|2[0-3]):([0-5][0-9])(:([0-5][0-9]|60)(\\.[0-9]+)?)?"
      "([Zz]|[-+]([01][0-9]|2[0-3]):([0-5][0-9]))?)?$");
  llvm::SmallVector<llvm::StringRef> groups;
  if (!pattern.match(text, &groups)) return std::nullopt;
  const auto number = [&groups](Group group) { return std::stoi("0" + groups[group].str()); };
  const chrono::year_month_day date = chrono::year(number(kYear)) / number(kMonth) / number(kDay);
  if (!date.ok()) return std::nullopt;
  const std::tm local{.tm_sec = number(kSecond),
                      .tm_min = number(kMinute),
                      .tm_hour = number(kHour),
                      .tm_mday = number(kDay),
                      .tm_mon = number(kMonth) - 1,
                      .tm_year = number(kYear) - 1900};
  if (groups[kClock].empty()) return LocalDay(local);

  Time time = FromLocal(local);
  if (!groups[kZone].empty()) {
    const auto offset = 1h * number(kZoneHour) + 1min * number(kZoneMinute);
    time = chrono::sys_days(date) + 1h * local.tm_hour + 1min * local.tm_min + 1s * local.tm_sec;
    time += groups[kZone].front() == '-' ? offset : -offset;
  }
  chrono::microseconds length = groups[kSeconds].empty() ? 60s : 1s;
  for (const char digit : groups[kFraction].substr(1, 6)) {
    length /= 10;
    time += length * (digit - '0');
  }
  return Span(time, time + length);
}

// The local date that many days after `now`.
std::string DateText(Time now, int days_later) {
  const std::tm local = LocalDate(now);
  const chrono::sys_days today =
      chrono::year(local.tm_year + 1900) / (local.tm_mon + 1) / local.tm_mday;
  return FormatTime(today + chrono::days(days_later)).substr(0, 10);
}

// "yesterday", "yesterday 14:00" or "14:00".
std::optional<TimeSpan> ParseRecent(llvm::StringRef text, Time now) {
  if (text.consume_front("today")) return ParseAbsolute(DateText(now, 0) + text.str());
  if (text.consume_front("yesterday")) return ParseAbsolute(DateText(now, -1) + text.str());
  // At 3 a.m., "23:00" is four hours ago.
  std::optional<TimeSpan> span;
  for (int day = 1; day >= -2 && (!span || span->begin > FormatTime(now)); --day)
    span = ParseAbsolute(DateText(now, day) + " " + text.str());
  return span;
}

}  // namespace

llvm::Expected<TimeSpan> ParseTimeSpan(std::string_view text, Time now) {
  if (text == "now") return Span(now, now + 1us);
  llvm::StringRef duration = text;
  duration.consume_back(" ago");
  if (const auto age = ParseDuration(duration)) return Span(now - *age, now - *age + 1us);
  if (std::optional<TimeSpan> span = ParseAbsolute(text)) return *span;
  if (std::optional<TimeSpan> span = ParseRecent(text, now)) return *span;
  return MakeError(Quoted(text) +
                   " is not a time; write an age (90s, 1h30m, 3d, 1w), now, today, yesterday, a "
                   "date (2030-01-31) or a time (14:00, 2030-01-31T14:00:00Z)");
}

}  // namespace cordon::audit
