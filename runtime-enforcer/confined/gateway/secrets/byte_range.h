// A reply cut into byte ranges would show a value a few bytes at a time. So the gateway asks for a
// wider range, masks that, and passes on only the part that the client asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

// The value of a Range header that names one range of bytes.
struct ByteRange {
  std::optional<uint64_t> first;  // If absent, `last` is a number of bytes at the end.
  std::optional<uint64_t> last;

  static std::optional<ByteRange> Parse(std::string_view text);
  ByteRange Widened(uint64_t margin) const;
  std::string ToString() const;
};

// The value of a Content-Range header.
struct ContentRange {
  uint64_t first = 0;
  uint64_t last = 0;
  std::optional<uint64_t> total;

  static std::optional<ContentRange> Parse(std::string_view text);
  std::string ToString() const;
  uint64_t size() const { return last + 1 - first; }
};

// The part of `asked` that `got` holds with `margin` bytes, or an end of the whole, on each side.
// Absent if that is nothing, or does not begin where `asked` does.
std::optional<ContentRange> Narrow(const ByteRange& asked, const ContentRange& got,
                                   uint64_t margin);

}  // namespace cordon::enforcer
