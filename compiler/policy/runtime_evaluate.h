// What the `vm`, `python` and `minimum` rules mean.
#pragma once

#include <array>
#include <compare>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

inline constexpr std::array kComponents = {Minimum::Component::kFirecracker,
                                           Minimum::Component::kKernel, Minimum::Component::kQemu,
                                           Minimum::Component::kRunsc};
inline constexpr std::array kPythonKinds = {PythonRule::Kind::kImport, PythonRule::Kind::kBuiltin,
                                            PythonRule::Kind::kAttribute};

// As a policy spells them.
std::string_view ComponentName(Minimum::Component component);
std::string_view PythonKindName(PythonRule::Kind kind);

// Compares the numbers that each starts with; one that is missing is 0. So "6.1.0-18-amd64" equals
// "6.1", and is below "6.10".
std::strong_ordering CompareVersions(std::string_view a, std::string_view b);

// The highest minimum for `component`, or null.
const Minimum* BindingMinimum(std::span<const Minimum> minimums, Minimum::Component component);

// The rule that decides `name`: a deny if one matches, else an allow, else null. A rule for a
// module matches its submodules too.
const PythonRule* DecidePython(std::span<const PythonRule> rules, PythonRule::Kind kind,
                               std::string_view name);

// What holds for a name that no rule matches.
enum class PythonDefault {
  kNever,  // No rule can grant it either, since it would undo the other rules.
  kClosed,
  kPartly,  // `__init__` may be defined but not used; `attrgetter` is refused only on a module.
  kOpen,    // An exception class, or an attribute that is not private and does not lead to frames.
};
PythonDefault DefaultInPython(PythonRule::Kind kind, std::string_view name);

// Where each value of the section was set.
std::vector<Origin> VmOrigins(const VmSettings& vm);

}  // namespace cordon
