#include "audit/review/time_span.h"

#include <algorithm>
#include <ctime>
#include <optional>

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/Regex.h>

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
TimeSpan LocalDay(const std::tm& date, int days_later) {
  std::tm midnight{
      .tm_mday = date.tm_mday + days_later, .tm_mon = date.tm_mon, .tm_year = date.tm_year};
  const Time begin = FromLocal(midnight);
  ++midnight.tm_mday;
  return Span(begin, FromLocal(midnight));
}

std::optional<TimeSpan> ParseRelative(llvm::StringRef text, Time now) {
  if (text == "now") return Span(now, now + 1us);
  if (text == "today" || text == "yesterday") {
    const std::time_t seconds = chrono::system_clock::to_time_t(now);
    std::tm local;
    ::tzset();
    ::localtime_r(&seconds, &local);
    return LocalDay(local, text == "today" ? 0 : -1);
  }
  uint64_t count = 0;
  if (text.consumeInteger(10, count)) return std::nullopt;
  const chrono::seconds unit = llvm::StringSwitch<chrono::seconds>(text)
                                   .Case("s", 1s)
                                   .Case("m", 1min)
                                   .Case("h", 1h)
                                   .Case("d", chrono::days(1))
                                   .Case("w", chrono::weeks(1))
                                   .Default(0s);
  if (unit == 0s) return std::nullopt;
  const int64_t longest = chrono::years(10000) / unit;
  const Time then = now - unit * static_cast<int64_t>(std::min<uint64_t>(count, longest));
  return Span(then, then + 1us);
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
  if (groups[kClock].empty()) return LocalDay(local, 0);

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

}  // namespace

llvm::Expected<TimeSpan> ParseTimeSpan(std::string_view text, Time now) {
  if (std::optional<TimeSpan> span = ParseRelative(text, now)) return *span;
  if (std::optional<TimeSpan> span = ParseAbsolute(text)) return *span;
  return MakeError(Quoted(text) +
                   " is not a time; write an age (90s, 10m, 2h, 3d, 1w), now, today, yesterday, "
                   "a date (2030-01-31) or a time (2030-01-31T14:00:00Z)");
}

}  // namespace cordon::audit
