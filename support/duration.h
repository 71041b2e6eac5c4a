// Times as flags and config files spell them: 250ms, 90s, 5m, 2h.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace cordon {

// A whole number from 1 to 2^32 - 1, and its unit.
std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text);

// In the largest unit that loses nothing.
std::string DurationText(std::chrono::milliseconds time);

}  // namespace cordon
