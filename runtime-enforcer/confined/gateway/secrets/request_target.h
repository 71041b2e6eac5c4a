// The parameters of a request's query, kept as they were written.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::enforcer {

struct RequestTarget {
  struct Parameter {
    std::string name;
    std::optional<std::string> value;  // Absent if there is no '='.
  };

  explicit RequestTarget(std::string_view target);
  std::string ToString() const;

  // The decoded value of the first parameter of that name, or "".
  std::string Value(std::string_view name) const;
  void Remove(std::string_view name);
  void Set(std::string_view name, std::string_view value);  // Encodes the value.

  std::string path;
  std::vector<Parameter> query;
};

}  // namespace cordon::enforcer
