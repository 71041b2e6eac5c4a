// Overwrites secret values in a stream, even if a value spans two pieces. The length stays the
// same.
#pragma once

#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/secrets/value_finder.h"

namespace cordon::enforcer {

class Mask {
 public:
  explicit Mask(const ValueFinder& values) : values_(values) {}

  // Holds back any unfinished word, whatever its content. The result is valid until the next call.
  std::string_view Feed(std::string_view piece);
  // Also releases what is held, for the end of a message.
  std::string_view FeedLast(std::string_view piece = {});

 private:
  void Append(std::string_view piece);
  std::string_view ReleaseAllBut(size_t held);

  const ValueFinder& values_;
  std::string text_;     // As it came. It starts with the last bytes that were released.
  size_t released_ = 0;  // How much of `text_` has been returned.
  std::string masked_;
};

// `text` with each value overwritten.
std::string Masked(const ValueFinder& values, std::string_view text);

}  // namespace cordon::enforcer
