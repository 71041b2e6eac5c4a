// What a seccomp filter must return, for every input. Back ends are built from a FilterSpec and are
// tested and proved against ExpectedReturn.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/policy/evaluate.h"

namespace cordon {

// The kernel's `struct sock_filter`.
struct BpfInstruction {
  uint16_t code;
  uint8_t jt;
  uint8_t jf;
  uint32_t k;

  bool operator==(const BpfInstruction&) const = default;
};
using BpfProgram = std::vector<BpfInstruction>;

enum class FilterMode {
  kStandalone,  // The kernel acts alone.
  kTraced,      // Calls stop at a monitor that is attached by ptrace.
  kNotified,    // Calls stop at a monitor that holds the filter's listener.
};

struct FilterSpec {
  Arch arch = kHostArch;
  FilterMode mode = FilterMode::kStandalone;
  SyscallRules rules;
  // The enforcer's own rules. They apply only to calls that `rules` lets run (allow and log), and
  // the first that matches decides.
  std::vector<SyscallRule> guards;
};

// For a guard under kTraced: the call stops at the filter's listener instead of at the tracer.
inline constexpr Verdict kNotify{Action::kTrace, UINT16_MAX};
inline bool Notifies(const Verdict& verdict) {
  return verdict.action == kNotify.action && verdict.error == kNotify.error;
}

// The SECCOMP_RET_* value for a verdict. `ask` has nobody to ask in kStandalone, and is EPERM
// there.
uint32_t ReturnValue(const Verdict& verdict, FilterMode mode);

inline bool LetsRun(Action action) { return action == Action::kAllow || action == Action::kLog; }
bool LetsRun(uint32_t return_value);

// The rule that may let the call run, for some arguments. Empty only if no arguments are allowed.
std::optional<Origin> GrantOf(const SyscallRules& rules, std::string_view syscall);

// The policy's decision, or a guard's.
Decision Decide(const FilterSpec& spec, const SyscallProbe& probe);

inline uint32_t ExpectedReturn(const FilterSpec& spec, const SyscallProbe& probe) {
  return ReturnValue(Decide(spec, probe).verdict, spec.mode);
}

}  // namespace cordon
