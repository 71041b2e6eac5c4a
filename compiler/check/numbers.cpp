#include "compiler/check/numbers.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/diag.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::check {
namespace {

struct Quantity {
  std::optional<uint64_t> (*parse)(std::string_view);
  uint64_t least;
  uint64_t most;
  std::string_view form;
  std::string_view range;
};

std::optional<uint64_t> ParseWithUnit(const ast::Word& word, const Quantity& quantity,
                                      Diagnostics& diags) {
  llvm::StringRef text = word.text;
  const bool negative = text.consume_front("-");
  const std::optional<uint64_t> amount = quantity.parse(text);
  if (!amount) {
    diags.Report(word.span, Diag::kBadNumber, {Quoted(word.text), quantity.form});
    return std::nullopt;
  }
  if (!negative && *amount >= quantity.least && *amount <= quantity.most) return amount;
  diags.Report(word.span, Diag::kOutOfRange, {Quoted(word.text), quantity.range});
  return std::nullopt;
}

std::optional<uint64_t> MillisecondsIn(std::string_view text) {
  const std::optional<std::chrono::milliseconds> time = ParseDuration(text);
  return time ? std::optional<uint64_t>(time->count()) : std::nullopt;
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
      {ParseSize, 1, kMaxQuantity,
       "a size such as 512MiB; the units are B, KB, MB, GB, TB, KiB, MiB, GiB and TiB",
       "from 1B to 1024TiB"},
      diags);
}

std::optional<uint64_t> ParseBytesOrZero(const ast::Word& word, Diagnostics& diags) {
  if (word.text == "0" || ParseSize(word.text) == 0U) return 0;
  return ParseBytes(word, diags);
}

std::optional<uint64_t> ParseMilliseconds(const ast::Word& word, Diagnostics& diags) {
  return ParseWithUnit(
      word,
      {MillisecondsIn, 1, kMaxTimeLimit.count(),
       "a duration such as 10m or 1h30m; the units are ms, s, m, h, d and w", "from 1ms to 3650d"},
      diags);
}

std::optional<uint64_t> ParseMillicores(const ast::Word& word, Diagnostics& diags) {
  // The kernel's smallest quota is a hundredth of its default period.
  return ParseWithUnit(word,
                       {ParseThousandths, 10, 65'536'000, "a number of cores, such as 2 or 0.5",
                        "from 0.01 to 65536"},
                       diags);
}

}  // namespace cordon::check
