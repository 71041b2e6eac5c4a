#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::audit {

using Time = std::chrono::sys_time<std::chrono::microseconds>;

Time Now();

// RFC 3339 in UTC, such as 2030-01-02T03:04:05.000006Z. The width is fixed, so the texts sort as
// the times do. The year must be from 0 to 9999.
std::string FormatTime(Time time);

// Reads what FormatTime wrote, and nothing else.
std::optional<Time> ParseTime(std::string_view text);

}  // namespace cordon::audit
