#pragma once

#include <string>

namespace cordon {

struct Path {
  // "/…", "~/…", or where `cordon` is run. Only a `socket` has a source of kVariable, which is
  // the value of the caller's variable that `rest` names.
  enum class Base { kRoot, kHome, kCurrent, kVariable };
  Base base = Base::kRoot;
  std::string
      rest;  // What follows the base, with no slash at either end. Empty for the base itself.

  std::string ToString() const;  // "/usr", "~/.cache", "."
  bool operator==(const Path&) const = default;
};

}  // namespace cordon
