// Every rule of a policy, as a target must answer for it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"

namespace cordon {

// What is refused because no rule grants it. The syscalls' is `policy.syscalls.fallback`.
enum class Unlisted { kCapabilities, kEnv, kFiles, kNetwork };

// Names one rule by value, so a copy of the rule names it too.
struct RuleRef {
  // NOLINTBEGIN(google-explicit-constructor): each rule stands for its own name.
  RuleRef(const AlertRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const CapabilityRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const Cover& rule) : origin(rule.origin), subject(rule.pattern.ToString()) {}
  RuleRef(const EnvRule& rule) : origin(rule.origin), subject(rule.name) {}
  RuleRef(const HostRule& rule) : origin(rule.origin), subject(rule.pattern.ToString()) {}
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
  // An absent setting is no rule, and what is said of it is dropped.
  template <typename T>
  RuleRef(const std::optional<Setting<T>>& rule) : RuleRef(rule ? RuleRef(*rule) : RuleRef()) {}
  // NOLINTEND(google-explicit-constructor)

  // An option that needs an answer of its own: kNoexec, kTmpfsSize and kOptionalMounts of a Mount,
  // and kHttpRules of a HostRule. If the rule lacks the option, what is said of it is dropped.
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
  Feature feature;  // What a target lacks if it says nothing of the rule.
};

// In the order of the language's sections.
std::vector<Rule> RulesOf(const Policy& policy);

}  // namespace cordon
