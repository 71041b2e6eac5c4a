// Gives the same results as DecidePython, without scanning every rule.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "compiler/policy/level_traits.h"
#include "compiler/policy/policy.h"

namespace cordon {

// Whether a run at the policy's own level enforces the `python` section.
inline bool GuardsPython(const Policy& policy) {
  return !policy.python.empty() || TraitsOf(policy.isolation.value).only_python;
}

class PythonIndex {
 public:
  // The rules must outlive it.
  explicit PythonIndex(std::span<const PythonRule> rules) {
    for (const PythonRule& rule : rules) {
      const PythonRule*& kept = rules_[{rule.kind, rule.name}];
      if (kept == nullptr || !rule.allow) kept = &rule;
    }
  }

  // If several rules deny one name, returns that of the most distant ancestor.
  const PythonRule* Decide(PythonRule::Kind kind, std::string_view name) const {
    const PythonRule* allow = nullptr;
    for (size_t end = name.size(); end != std::string_view::npos; end = name.rfind('.')) {
      name = name.substr(0, end);
      const auto found = rules_.find({kind, name});
      if (found == rules_.end()) continue;
      if (!found->second->allow) return found->second;
      allow = found->second;
    }
    return allow;
  }

 private:
  std::map<std::pair<PythonRule::Kind, std::string_view>, const PythonRule*> rules_;
};

}  // namespace cordon
