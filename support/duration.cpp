#include "support/duration.h"

#include <array>
#include <cstdint>
#include <utility>

#include <llvm/ADT/StringRef.h>

namespace cordon {
namespace {

constexpr std::array<std::pair<std::string_view, int64_t>, 4> kUnits = {
    {{"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};

}  // namespace

std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  llvm::StringRef unit = text;
  uint32_t count = 0;
  if (unit.consumeInteger(10, count) || count == 0) return std::nullopt;
  for (const auto& [name, scale] : kUnits) {
    if (name == std::string_view(unit)) return std::chrono::milliseconds(count * scale);
  }
  return std::nullopt;
}

std::string DurationText(std::chrono::milliseconds time) {
  const auto* unit = kUnits.begin();
  while (time.count() % unit->second != 0) ++unit;
  return std::to_string(time.count() / unit->second) + std::string(unit->first);
}

}  // namespace cordon
