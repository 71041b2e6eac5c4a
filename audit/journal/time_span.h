// Times as people type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "audit/journal/timestamp.h"
#include "support/error.h"

namespace cordon::audit {

// All the time that a text stands for: a date is its whole day, and 12:00:05 its whole second.
// Both ends are as FormatTime writes them, and `end` is not included.
struct TimeSpan {
  std::string begin;
  std::string end;
};

// Takes an age, now, today, yesterday, a date, a time of day, or a time in RFC 3339. Days, and
// times without an offset, are in the local time zone.
llvm::Expected<TimeSpan> ParseTimeSpan(std::string_view text, Time now);

}  // namespace cordon::audit
