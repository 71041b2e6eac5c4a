// Fractions are computed in integers, so that 0.1 is exact.
#include "support/quantity.h"

#include <algorithm>
#include <span>

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

struct Unit {
  uint64_t factor;
  std::string_view names[5];  // The first is the one that is written.
};

// Largest first.
constexpr Unit kSizeUnits[] = {
    {uint64_t{1} << 40, {"TiB"}}, {1'000'000'000'000, {"TB"}}, {1 << 30, {"GiB"}},
    {1'000'000'000, {"GB"}},      {1 << 20, {"MiB"}},          {1'000'000, {"MB"}},
    {1 << 10, {"KiB"}},           {1'000, {"KB", "kB"}},       {1, {"B"}}};
constexpr Unit kTimeUnits[] = {{604'800'000, {"w", "week", "weeks"}},
                               {86'400'000, {"d", "day", "days"}},
                               {3'600'000, {"h", "hr", "hrs", "hour", "hours"}},
                               {60'000, {"m", "min", "mins", "minute", "minutes"}},
                               {1'000, {"s", "sec", "secs", "second", "seconds"}},
                               {1, {"ms"}}};

struct Decimal {
  llvm::StringRef whole;
  llvm::StringRef fraction;

  uint64_t Times(uint64_t factor) const {
    constexpr size_t kMaxFractionDigits = 12;
    using Wide = __uint128_t;
    Wide value = 0;
    Wide scale = 1;
    for (const char digit : whole)
      value = std::min<Wide>(value * 10 + (digit - '0'), kMaxQuantity + 1);
    for (const char digit : fraction.take_front(kMaxFractionDigits)) {
      value = value * 10 + (digit - '0');
      scale *= 10;
    }
    const Wide total = value / scale * factor + value % scale * factor / scale;
    return static_cast<uint64_t>(std::min<Wide>(total, kMaxQuantity + 1));
  }
};

llvm::StringRef TakeWhile(llvm::StringRef& text, bool (*predicate)(char)) {
  const llvm::StringRef taken = text.take_while(predicate);
  text = text.drop_front(taken.size());
  return taken;
}

std::optional<Decimal> TakeDecimal(llvm::StringRef& text) {
  const llvm::StringRef whole = TakeWhile(text, llvm::isDigit);
  const llvm::StringRef fraction = text.consume_front(".") ? TakeWhile(text, llvm::isDigit) : "0";
  if (whole.empty() || fraction.empty()) return std::nullopt;
  return Decimal{whole, fraction};
}

// Takes "1.5MiB" or "3 days " from the front of `text`.
std::optional<uint64_t> TakeAmount(llvm::StringRef& text, std::span<const Unit> units) {
  const std::optional<Decimal> number = TakeDecimal(text);
  text = text.ltrim(' ');
  const std::string_view name = TakeWhile(text, llvm::isAlpha);
  text = text.ltrim(' ');
  if (!number || name.empty()) return std::nullopt;
  for (const Unit& unit : units) {
    if (std::ranges::count(unit.names, name) > 0) return number->Times(unit.factor);
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> ParseSize(std::string_view text) {
  llvm::StringRef rest = text;
  const std::optional<uint64_t> bytes = TakeAmount(rest, kSizeUnits);
  return rest.empty() ? bytes : std::nullopt;
}

std::optional<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  llvm::StringRef rest = text;
  uint64_t total = 0;
  do {
    const std::optional<uint64_t> amount = TakeAmount(rest, kTimeUnits);
    if (!amount) return std::nullopt;
    total = std::min(total + *amount, kMaxQuantity + 1);
  } while (!rest.empty());
  return std::chrono::milliseconds(total);
}

std::optional<uint64_t> ParseThousandths(std::string_view text) {
  llvm::StringRef rest = text;
  const std::optional<Decimal> number = TakeDecimal(rest);
  if (!number || !rest.empty()) return std::nullopt;
  return number->Times(1000);
}

std::string SizeText(uint64_t bytes) {
  for (const Unit& unit : kSizeUnits) {
    if (bytes >= unit.factor && bytes % unit.factor == 0)
      return std::to_string(bytes / unit.factor) + std::string(unit.names[0]);
  }
  return "0B";
}

std::string DurationText(std::chrono::milliseconds time) {
  std::string text;
  uint64_t left = time.count();
  for (const Unit& unit : std::span(kTimeUnits).subspan(1)) {  // 30d reads better than 4w2d.
    if (left >= unit.factor)
      text += std::to_string(left / unit.factor) + std::string(unit.names[0]);
    left %= unit.factor;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace cordon
