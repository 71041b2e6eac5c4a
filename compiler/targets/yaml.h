// Writes YAML in which every string is quoted, so that no text is read as a number, a flag or
// syntax.
#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

namespace cordon {

// `document` is an object.
std::string YamlText(const nlohmann::ordered_json& document);

// Doubles each `$`, which Compose and Kubernetes would take for the start of a variable.
std::string WithoutVariables(const std::string& text);

}  // namespace cordon
