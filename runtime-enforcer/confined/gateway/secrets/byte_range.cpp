#include "runtime-enforcer/confined/gateway/secrets/byte_range.h"

#include <algorithm>

#include <llvm/ADT/StringRef.h>

namespace cordon::enforcer {
namespace {

// Far past any real size, and low enough to add a margin to.
constexpr uint64_t kMaxOffset = uint64_t{1} << 62;

std::optional<uint64_t> TakeOffset(llvm::StringRef& text) {
  uint64_t number = 0;
  if (text.consumeInteger(10, number)) return std::nullopt;
  return std::min(number, kMaxOffset);
}

std::string OffsetText(const std::optional<uint64_t>& number) {
  return number ? std::to_string(*number) : "";
}

}  // namespace

std::optional<ByteRange> ByteRange::Parse(std::string_view text) {
  llvm::StringRef rest = text;
  if (!rest.consume_front_insensitive("bytes=")) return std::nullopt;
  ByteRange range{TakeOffset(rest)};
  if (!rest.consume_front("-")) return std::nullopt;
  range.last = TakeOffset(rest);
  const bool valid =
      range.first ? !range.last || *range.last >= *range.first : range.last.has_value();
  return valid && rest.empty() ? std::optional(range) : std::nullopt;
}

ByteRange ByteRange::Widened(uint64_t margin) const {
  ByteRange wide = *this;
  if (first) wide.first = *first - std::min(*first, margin);
  if (last) wide.last = *last + margin;
  return wide;
}

std::string ByteRange::ToString() const {
  return "bytes=" + OffsetText(first) + "-" + OffsetText(last);
}

std::optional<ContentRange> ContentRange::Parse(std::string_view text) {
  llvm::StringRef rest = text;
  if (!rest.consume_front_insensitive("bytes ")) return std::nullopt;
  const std::optional<uint64_t> first = TakeOffset(rest);
  const std::optional<uint64_t> last = rest.consume_front("-") ? TakeOffset(rest) : std::nullopt;
  if (!first || !last || *last < *first || !rest.consume_front("/")) return std::nullopt;
  if (rest == "*") return ContentRange{*first, *last};
  const std::optional<uint64_t> total = TakeOffset(rest);
  if (!total || *total <= *last || !rest.empty()) return std::nullopt;
  return ContentRange{*first, *last, total};
}

std::string ContentRange::ToString() const {
  return "bytes " + OffsetText(first) + "-" + OffsetText(last) + "/" +
         (total ? OffsetText(total) : "*");
}

std::optional<ContentRange> Narrow(const ByteRange& asked, const ContentRange& got,
                                   uint64_t margin) {
  const uint64_t got_end = got.last + 1;
  // Without a total, a reply that stops short of what was asked for stops at the end.
  const uint64_t wanted_end = asked.first && asked.last ? *asked.last + 1 : kMaxOffset + 1;
  const uint64_t total = got.total.value_or(got_end < wanted_end + margin ? got_end : kMaxOffset);
  const uint64_t first = asked.first ? *asked.first : total - std::min(total, *asked.last);
  const uint64_t end =
      std::min(wanted_end, got_end == total ? got_end : got_end - std::min(got_end, margin));
  if ((got.first > 0 && got.first + margin > first) || end <= first) return std::nullopt;
  return ContentRange{first, end - 1, got.total};
}

}  // namespace cordon::enforcer
