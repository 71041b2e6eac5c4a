// What to change in a policy so that a refused call would run.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"

namespace cordon::enforcer {

struct Remedy {
  std::vector<std::string> remove;  // The FILE:LINE of each rule that no allow can beat.
  std::string add;                  // A line for the `syscalls` section.
  std::string impossible;           // If no policy can allow the call, the reason.
  std::string advice;               // If an `allow` would not work or not be safe, what to know.

  std::string ToString() const;
};

Remedy FindRemedy(const FilterSpec& spec, const SyscallProbe& probe);

}  // namespace cordon::enforcer
