// Finds the id of a request that is too long, too deep or too odd to parse, since a client cannot
// match an error without one and would wait on. It follows only strings and brackets.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cordon::enforcer {

class IdFinder {
 public:
  void Feed(std::string_view bytes);

  // The outermost object's member `"id": …` as it was written, or nothing.
  const std::string& found() const { return found_; }

 private:
  std::string member_;
  std::string found_;
  int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace cordon::enforcer
