#include "compiler/analysis/syscall_lints.h"

#include <algorithm>
#include <span>

#include "compiler/analysis/rule_diagram.h"
#include "compiler/policy/filter_spec.h"

namespace cordon {
namespace {

// True too once the budget has run out: only a warning is lost.
bool MayMatch(const SyscallRule& rule, StepBudget& budget) {
  bool exists = false;
  for (const Arch arch : kArchs) {
    if (!SyscallNumber(arch, rule.syscall)) continue;
    exists = true;
    bool matches = true;
    const auto decide = [&](Diagrams& diagrams) {
      matches = MatchDiagram(diagrams, arch, rule) != Diagrams::kFalse;
    };
    if (budget.left == 0 || !WithDiagrams(arch, {&rule}, budget, decide) || matches) return true;
  }
  return !exists;
}

}  // namespace

std::vector<SyscallLint> FindSyscallLints(const SyscallRules& syscalls) {
  std::vector<SyscallLint> lints;
  StepBudget budget{100'000};
  for (std::span<const SyscallRule> rest = syscalls.rules; !rest.empty();) {
    // The members of a group stand together, and share their origin.
    const SyscallRule& first = rest.front();
    const auto end = std::ranges::find_if(
        rest, [&](const SyscallRule& rule) { return rule.origin != first.origin; });
    const std::span<const SyscallRule> named(rest.begin(), end);
    rest = rest.subspan(named.size());
    if (first.verdict.action == Action::kAllow) continue;
    if (first.condition && std::ranges::none_of(named, [&](const SyscallRule& rule) {
          return MayMatch(rule, budget);
        })) {
      lints.push_back({SyscallLint::Kind::kNeverMatches, first.origin});
    }
    if (named.size() == 1 && (first.syscall == "uprobe" || first.syscall == "uretprobe")) {
      lints.push_back({SyscallLint::Kind::kUnfiltered, first.origin});
    }
  }
  if (const std::optional<Origin> grant = GrantOf(syscalls, "io_uring_setup")) {
    lints.push_back({SyscallLint::Kind::kIoUring, *grant});
  }
  return lints;
}

}  // namespace cordon
