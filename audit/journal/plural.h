#pragma once

#include <cstdint>
#include <string>

namespace cordon::audit {

// "1 run", "2 runs".
inline std::string Plural(uint64_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace cordon::audit
