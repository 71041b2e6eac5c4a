// Times as people type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "audit/journal/timestamp.h"
#include "support/error.h"

namespace cordon::audit {

// The interval that a time expression covers: a date covers its whole day, and 12:00:05 its whole
// second. Both ends are in FormatTime's format, and `end` is exclusive.
struct TimeSpan {
  std::string begin;
  std::string end;
};

// Takes an age, now, today, yesterday, a date, a time of day, or a time in RFC 3339. Days, and
// times without an offset, are in the local time zone.
llvm::Expected<TimeSpan> ParseTimeSpan(std::string_view text, Time now);

}  // namespace cordon::audit
