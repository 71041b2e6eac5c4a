// What a policy asks of the runtimes at levels `microvm`, `gvisor` and `language`.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/policy/origin.h"

namespace cordon {

// `minimum runsc "20240101"`. It applies to each run that uses the component.
struct Minimum {
  enum class Component { kFirecracker, kKernel, kQemu, kRunsc };
  Component component = Component::kKernel;
  std::string version;  // Numbers, joined by dots.
  Origin origin;
};

// One name of a rule in the `python` section. A deny beats an allow.
struct PythonRule {
  enum class Kind { kImport, kBuiltin, kAttribute };
  Kind kind = Kind::kImport;
  std::string name;
  bool allow = true;
  Origin origin;
};

}  // namespace cordon
