// Sizes and durations, as policies, flags and config files all write them: 1.5GiB, 1h30m.
//
// A parser returns nothing for text of another form. Fractions are rounded down, and an amount past
// kMaxQuantity comes back as kMaxQuantity + 1, so each caller can check a range of its own.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cordon {

inline constexpr uint64_t kMaxQuantity = uint64_t{1} << 50;

// The longest time limit that a policy or a flag may set.
inline constexpr std::chrono::milliseconds kMaxTimeLimit = std::chrono::days(3650);

// In bytes. The unit is required.
std::optional<uint64_t> ParseSize(std::string_view text);

// "90s", "1h30m" or "3 days". There are no months, so `m` is always minutes.
std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text);

// "0.5" is 500.
std::optional<uint64_t> ParseThousandths(std::string_view text);

// These formatters are exact, and the parsers above read their output back.
std::string SizeText(uint64_t bytes);
std::string DurationText(std::chrono::milliseconds time);

}  // namespace cordon
