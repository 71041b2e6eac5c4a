// The reference evaluator: slow, obvious, and the definition of the language. Everything fast is
// tested against it.
#pragma once

#include <array>
#include <cstdint>

#include "compiler/policy/policy.h"

namespace cordon {

// What the kernel shows a filter, less the instruction pointer, which no policy can test.
struct SyscallProbe {
  uint32_t audit_arch = 0;
  uint32_t number = 0;
  std::array<uint64_t, 6> args{};
};

struct Decision {
  enum class Reason { kRule, kDefault, kForeignAbi, kGuard };
  Verdict verdict;
  Reason reason = Reason::kDefault;
  const SyscallRule* rule = nullptr;  // For kRule and kGuard.
};

// "allow", or "deny with EACCES quiet". It leaves out EPERM.
std::string VerdictText(const Verdict& verdict);

// Unsigned. kIn compares with one of its values.
bool Compare(uint64_t left, Comparison comparison, uint64_t right);

bool Matches(const SyscallRule& rule, Arch arch, const std::array<uint64_t, 6>& args);

// Whether `a` wins where both match. The stricter rule wins. If they are equally strict, a child's
// rule wins, and then a reported one beats a quiet one.
bool Beats(const SyscallRule& a, const SyscallRule& b);

// What a native call gets when no rule matches it.
Verdict DefaultVerdict(const SyscallRules& rules, Arch arch, uint32_t number);

Decision Decide(const SyscallRules& rules, Arch arch, const SyscallProbe& probe);

// A bit for each capability that is allowed and not denied.
uint64_t GrantedCapabilities(const Policy& policy);

}  // namespace cordon
