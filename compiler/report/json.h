// Private to this library.
#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "support/text.h"

namespace cordon::report {

using Json = nlohmann::ordered_json;

inline std::string Line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

// JSON can hold only UTF-8.
inline std::string Lossless(const std::string& bytes) {
  return IsUtf8(bytes) ? bytes : Printable(bytes);
}

}  // namespace cordon::report
