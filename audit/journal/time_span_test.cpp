#include "audit/journal/time_span.h"

#include <cstdlib>

#include "support/testing/catch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
using namespace std::chrono_literals;

constexpr Time kNow = std::chrono::sys_days(2030y / 4 / 1) + 12h;

TEST_CASE("times stand for all that they name") {
  // One hour east, and two from 31 March 2030, a day of 23 hours.
  ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  const std::vector<std::array<std::string, 3>> cases = {
      {"now", "2030-04-01T12:00:00.000000Z", "2030-04-01T12:00:00.000001Z"},
      {"90s", "2030-04-01T11:58:30.000000Z", "2030-04-01T11:58:30.000001Z"},
      {"2h", "2030-04-01T10:00:00.000000Z", "2030-04-01T10:00:00.000001Z"},
      {"1h30m", "2030-04-01T10:30:00.000000Z", "2030-04-01T10:30:00.000001Z"},
      {"1.5h", "2030-04-01T10:30:00.000000Z", "2030-04-01T10:30:00.000001Z"},
      {"1 day 2 hours ago", "2030-03-31T10:00:00.000000Z", "2030-03-31T10:00:00.000001Z"},
      {"13:30", "2030-04-01T11:30:00.000000Z", "2030-04-01T11:31:00.000000Z"},
      {"23:00", "2030-03-31T21:00:00.000000Z", "2030-03-31T21:01:00.000000Z"},
      {"12:30Z", "2030-03-31T12:30:00.000000Z", "2030-03-31T12:31:00.000000Z"},
      {"yesterday 01:00", "2030-03-31T00:00:00.000000Z", "2030-03-31T00:01:00.000000Z"},
      {"1w", "2030-03-25T12:00:00.000000Z", "2030-03-25T12:00:00.000001Z"},
      {"99999999999999999w", "0000-01-01T00:00:00.000000Z", "0000-01-01T00:00:00.000000Z"},
      {"today", "2030-03-31T22:00:00.000000Z", "2030-04-01T22:00:00.000000Z"},
      {"yesterday", "2030-03-30T23:00:00.000000Z", "2030-03-31T22:00:00.000000Z"},
      {"2028-02-29", "2028-02-28T23:00:00.000000Z", "2028-02-29T23:00:00.000000Z"},
      {"2030-01-05 14:30", "2030-01-05T13:30:00.000000Z", "2030-01-05T13:31:00.000000Z"},
      {"2030-01-05T14:30:09Z", "2030-01-05T14:30:09.000000Z", "2030-01-05T14:30:10.000000Z"},
      {"2030-01-05T23:00:00.25-05:30", "2030-01-06T04:30:00.250000Z",
       "2030-01-06T04:30:00.260000Z"},
      {"2030-01-05t01:00:00.123456789+02:00", "2030-01-04T23:00:00.123456Z",
       "2030-01-04T23:00:00.123457Z"},
      {"9999-12-31T23:59:59-23:00", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59.999999Z"},
  };
  for (const auto& [text, begin, end] : cases) {
    CAPTURE(text);
    const TimeSpan span = Must(ParseTimeSpan(text, kNow));
    CHECK(span.begin == begin);
    CHECK(span.end == end);
  }
}

TEST_CASE("what is not a time is refused") {
  for (const char* const text :
       {"", "2", "-2h", "1h30", " ago", "todays", "25:00", "2y", "soon", "2030-02-29", "2030-13-01",
        "2030-01-05T24:00", "2030-01-05T10:00+1"}) {
    CAPTURE(text);
    CHECK_THAT(ErrorText(ParseTimeSpan(text, kNow)), Has("is not a time"));
  }
}

}  // namespace
}  // namespace cordon::audit
