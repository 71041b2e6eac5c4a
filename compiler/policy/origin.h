#pragma once

#include <cstdint>
#include <string>

namespace cordon {

// Where a rule was written.
struct Origin {
  std::string file;     // The name of one of Policy::sources. Empty for a default.
  uint32_t line = 0;    // From 1.
  uint32_t column = 0;  // From 1, in bytes.
  uint32_t policy = 0;  // The index in Policy::lineage of the policy that holds the rule.

  // "file:line", or "default".
  std::string ToString() const {
    return file.empty() ? "default" : file + ":" + std::to_string(line);
  }

  bool operator==(const Origin&) const = default;
};

// Whether the standard library wrote the rule. No other file's name starts with "std/".
inline bool IsBuiltIn(const Origin& origin) { return origin.file.starts_with("std/"); }

// A single value with the place that set it.
template <typename T>
struct Setting {
  T value{};
  Origin origin;
};

}  // namespace cordon
