// Lists every rule of a policy that a target must answer for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"

namespace cordon {

// What is refused by default, because no rule grants it. For syscalls, use
// `policy.syscalls.fallback`.
enum class Unlisted { kCapabilities, kEnv, kFiles, kNetwork };

// Identifies a rule by value, so a copy of the rule has the same RuleRef.
struct RuleRef {
  // NOLINTBEGIN(google-explicit-constructor): each rule stands for its own name.
  RuleRef(const AlertRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const CapabilityRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const Cover& rule) : origin(rule.origin), subject(rule.pattern.ToString()) {}
  RuleRef(const EnvRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const HostRule& rule) : origin(rule.origin), subject(rule.pattern.ToString()) {}
  RuleRef(const McpRules& rule) : origin(rule.origin) {}
  RuleRef(const Minimum& rule) : origin(rule.origin), subject(rule.version) {}
  RuleRef(const Mount& rule) : origin(rule.origin), subject(rule.target.ToString()) {}
  RuleRef(const PythonRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const SecretRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const SyscallRule& rule) : origin(rule.origin), subject(rule.syscall) {}
  RuleRef(const Setting<Isolation>& rule)
      : origin(rule.origin), subject(IsolationName(rule.value)) {}
  RuleRef(const Setting<Verdict>& rule)
      : origin(rule.origin), subject(ActionName(rule.value.action)) {}
  RuleRef(const Setting<std::string>& rule) : origin(rule.origin), subject(rule.value) {}
  RuleRef(const Setting<uint16_t>& rule)
      : origin(rule.origin), subject(std::to_string(rule.value)) {}
  RuleRef(Unlisted what);
  template <typename T>
  RuleRef(const Setting<T>& rule) : origin(rule.origin) {}
  // An absent setting is not a rule, and any answer for it is ignored.
  template <typename T>
  RuleRef(const std::optional<Setting<T>>& rule) : RuleRef(rule ? RuleRef(*rule) : RuleRef()) {}
  // NOLINTEND(google-explicit-constructor)

  // An option that needs an answer of its own: kNoexec, kTmpfsSize and kOptionalMounts of a Mount,
  // and kHttpRules, kUntilRead and kBudgets of a HostRule. If the rule lacks the option, the answer
  // is ignored.
  RuleRef(const RuleRef& whole, Feature option)
      : origin(whole.origin), subject(whole.subject), part(option) {}

  Origin origin;
  std::string subject;
  std::optional<Feature> part;

 private:
  RuleRef() = default;
};

struct Rule {
  RuleRef ref;
  std::string_view section;
  std::string_view statement;
  Feature feature;  // The feature that counts as missing if a target gives no answer.
};

// In the order of the language's sections.
std::vector<Rule> RulesOf(const Policy& policy);

}  // namespace cordon
