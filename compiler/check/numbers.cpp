// Fractions are computed in integers, so that 0.1 is exact.
#include "compiler/check/numbers.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/diag.h"
#include "support/text.h"

namespace cordon::check {
namespace {

using Wide = __uint128_t;

struct Unit {
  std::string_view name;
  uint64_t factor;
};

struct Quantity {
  std::span<const Unit> units;
  uint64_t least;
  uint64_t most;
  std::string_view form;
  std::string_view range;
  bool compound = false;  // As in 1h30m.
};

constexpr uint64_t kMost = uint64_t{1} << 50;

constexpr std::array<Unit, 10> kSizeUnits = {{{"B", 1},
                                              {"kB", 1'000},
                                              {"KB", 1'000},
                                              {"MB", 1'000'000},
                                              {"GB", 1'000'000'000},
                                              {"TB", 1'000'000'000'000},
                                              {"KiB", uint64_t{1} << 10},
                                              {"MiB", uint64_t{1} << 20},
                                              {"GiB", uint64_t{1} << 30},
                                              {"TiB", uint64_t{1} << 40}}};
constexpr std::array<Unit, 5> kTimeUnits = {
    {{"ms", 1}, {"s", 1'000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}}};
constexpr std::array<Unit, 1> kCoreUnits = {{{"", 1'000}}};

// Takes "1.5MiB" from the front of `text`. Rounds down, and stays just above kMost if it is larger.
std::optional<Wide> TakeTerm(llvm::StringRef& text, std::span<const Unit> units) {
  constexpr size_t kMaxFractionDigits = 12;
  const auto take = [&](auto predicate) {
    const llvm::StringRef taken = text.take_while(predicate);
    text = text.drop_front(taken.size());
    return taken;
  };
  const llvm::StringRef whole = take(llvm::isDigit);
  const llvm::StringRef fraction = text.consume_front(".") ? take(llvm::isDigit) : "0";
  const auto unit = std::ranges::find(units, std::string_view(take(llvm::isAlpha)), &Unit::name);
  if (whole.empty() || fraction.empty() || unit == units.end()) return std::nullopt;
  Wide value = 0;
  Wide scale = 1;
  for (const char digit : whole) value = std::min<Wide>(value * 10 + (digit - '0'), kMost + 1);
  for (const char digit : fraction.take_front(kMaxFractionDigits)) {
    value = value * 10 + (digit - '0');
    scale *= 10;
  }
  const Wide total = value / scale * unit->factor + value % scale * unit->factor / scale;
  return std::min<Wide>(total, kMost + 1);
}

std::optional<uint64_t> ParseWithUnit(const ast::Word& word, const Quantity& quantity,
                                      Diagnostics& diags) {
  llvm::StringRef text = word.text;
  const bool negative = text.consume_front("-");
  Wide total = 0;
  do {
    const std::optional<Wide> term = TakeTerm(text, quantity.units);
    if (!term || (!quantity.compound && !text.empty())) {
      diags.Report(word.span, Diag::kBadNumber, {Quoted(word.text), quantity.form});
      return std::nullopt;
    }
    total += *term;
  } while (!text.empty());
  if (!negative && total >= quantity.least && total <= quantity.most) return total;
  diags.Report(word.span, Diag::kOutOfRange, {Quoted(word.text), quantity.range});
  return std::nullopt;
}

}  // namespace

std::optional<Integer> ParseInteger(const ast::Word& word, Diagnostics& diags) {
  llvm::StringRef text = word.text;
  const bool negative = text.consume_front("-");
  if (text.size() > 1 && text[0] == '0' && llvm::isDigit(text[1])) {
    diags.Report(
        word.span, Diag::kBadNumber,
        {Quoted(word.text), "clearly octal or decimal; start it with '0o', or drop the '0'"});
    return std::nullopt;
  }
  uint64_t magnitude = 0;
  if (text.getAsInteger(0, magnitude) || (negative && magnitude > uint64_t{1} << 63)) {
    diags.Report(word.span, Diag::kBadNumber,
                 {Quoted(word.text), "a whole number of at most 64 bits"});
    return std::nullopt;
  }
  return Integer{negative ? -magnitude : magnitude, negative && magnitude != 0};
}

std::optional<uint64_t> ParseCount(const ast::Word& word, uint64_t most, Diagnostics& diags,
                                   uint64_t least) {
  const std::optional<Integer> number = ParseInteger(word, diags);
  if (!number) return std::nullopt;
  if (number->bits >= least && number->bits <= most) return number->bits;
  diags.Report(
      word.span, Diag::kOutOfRange,
      {Quoted(word.text), "from " + std::to_string(least) + " to " + std::to_string(most)});
  return std::nullopt;
}

std::optional<uint64_t> ParseBytes(const ast::Word& word, Diagnostics& diags) {
  return ParseWithUnit(
      word,
      {kSizeUnits, 1, kMost,
       "a size such as 512MiB; the units are B, KB, MB, GB, TB, KiB, MiB, GiB and TiB",
       "from 1B to 1024TiB"},
      diags);
}

std::optional<uint64_t> ParseBytesOrZero(const ast::Word& word, Diagnostics& diags) {
  llvm::StringRef text = word.text;
  if (text == "0" || (TakeTerm(text, kSizeUnits) == 0 && text.empty())) return 0;
  return ParseBytes(word, diags);
}

std::optional<uint64_t> ParseMilliseconds(const ast::Word& word, Diagnostics& diags) {
  return ParseWithUnit(word,
                       {kTimeUnits, 1, 3650 * kTimeUnits.back().factor,
                        "a duration such as 10m or 1h30m; the units are ms, s, m, h and d",
                        "from 1ms to 3650d", /*compound=*/true},
                       diags);
}

std::optional<uint64_t> ParseMillicores(const ast::Word& word, Diagnostics& diags) {
  // The kernel's least quota is a hundredth of its usual period.
  return ParseWithUnit(
      word,
      {kCoreUnits, 10, 65'536'000, "a number of cores, such as 2 or 0.5", "from 0.01 to 65536"},
      diags);
}

}  // namespace cordon::check
