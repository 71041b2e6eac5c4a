#include "compiler/analysis/syscall_lints.h"

#include <algorithm>
#include <map>
#include <span>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/rule_diagram.h"
#include "compiler/policy/filter_spec.h"

namespace cordon {
namespace {

// Also true once the budget has run out, which only loses a warning.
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

// A call, followed by its twins: the calls that can do everything it does, or all that matters.
constexpr std::array<std::string_view, 45> kTwins = {
    "open openat openat2",
    "openat open openat2",
    "creat open openat openat2",
    "execve execveat",
    "execveat execve",
    "fork vfork clone",
    "vfork fork clone",
    "unlink unlinkat",
    "unlinkat unlink",
    "rmdir unlinkat",
    "mkdir mkdirat",
    "mkdirat mkdir",
    "rename renameat renameat2",
    "renameat rename renameat2",
    "renameat2 rename renameat",
    "link linkat",
    "linkat link",
    "symlink symlinkat",
    "symlinkat symlink",
    "mknod mknodat",
    "mknodat mknod",
    "readlink readlinkat",
    "readlinkat readlink",
    "chmod fchmodat fchmodat2 fchmod",
    "fchmodat chmod fchmodat2 fchmod",
    "fchmod chmod fchmodat fchmodat2",
    "chown fchownat lchown fchown",
    "fchownat chown lchown fchown",
    "lchown fchownat",
    "truncate ftruncate",
    "accept accept4",
    "accept4 accept",
    "sendto sendmsg sendmmsg",
    "sendmsg sendmmsg",
    "recvfrom recvmsg recvmmsg",
    "kill tgkill tkill pidfd_send_signal rt_sigqueueinfo",
    "mount move_mount",
    "init_module finit_module",
    "finit_module init_module",
    "kexec_load kexec_file_load",
    "setuid setreuid setresuid",
    "setgid setregid setresgid",
    "setxattr lsetxattr fsetxattr setxattrat",
    "settimeofday clock_settime",
    "clone clone3"};

using ByName = std::map<std::string_view, RuleList>;

bool Refuses(const SyscallRule& rule) {
  // ENOSYS is meant to make the caller fall back to the twin.
  return rule.verdict.action >= Action::kDeny &&
         (rule.verdict.action != Action::kDeny || rule.verdict.error != ENOSYS);
}

// If a rule already restricts the twin, assume that the author considered it.
void FindTwins(const SyscallRules& syscalls, const ByName& by_name,
               std::vector<SyscallLint>& lints) {
  for (const std::string_view line : kTwins) {
    const auto [name, twins] = llvm::StringRef(line).split(' ');
    const auto rules = by_name.find(name);
    if (rules == by_name.end()) continue;
    const auto deny =
        std::ranges::find_if(rules->second, [](auto* rule) { return Refuses(*rule); });
    if (deny == rules->second.end()) continue;
    std::vector<std::string> open;
    Origin first_grant;
    for (const llvm::StringRef twin : llvm::split(twins, ' ')) {
      const auto own = by_name.find(twin);
      const auto holds_back = [](const SyscallRule* rule) {
        return !LetsRun(rule->verdict.action);
      };
      if (own != by_name.end() && std::ranges::any_of(own->second, holds_back)) continue;
      const std::optional<Origin> grant = GrantOf(syscalls, twin);
      if (!grant) continue;
      if (open.empty()) first_grant = *grant;
      open.push_back(twin.str());
    }
    if (open.empty()) continue;
    lints.push_back({SyscallLint::Kind::kTwin, (*deny)->origin, name.str(), llvm::join(open, ", "),
                     first_grant});
  }
}

// A rule that matches every call of `rule`'s syscall and is stricter, unless it is a child's.
const SyscallRule* ShadowOf(const Policy& policy, const ByName& unconditional,
                            const SyscallRule& rule) {
  const auto found = unconditional.find(rule.syscall);
  if (found == unconditional.end()) return nullptr;
  const auto shadow = std::ranges::find_if(found->second, [&](const SyscallRule* other) {
    return other->verdict.action > rule.verdict.action &&
           !Overrides(policy.lineage, other->origin, rule.origin);
  });
  return shadow == found->second.end() ? nullptr : *shadow;
}

}  // namespace

std::vector<SyscallLint> FindSyscallLints(const Policy& policy) {
  const SyscallRules& syscalls = policy.syscalls;
  std::vector<SyscallLint> lints;
  ByName restricted;
  ByName unconditional;  // One rule for each action of each policy.
  for (const SyscallRule& rule : syscalls.rules) {
    if (rule.verdict.action == Action::kAllow) continue;
    restricted[rule.syscall].push_back(&rule);
    const auto alike = [&](const SyscallRule* other) {
      return other->verdict.action == rule.verdict.action &&
             other->origin.policy == rule.origin.policy;
    };
    if (!rule.condition && std::ranges::none_of(unconditional[rule.syscall], alike)) {
      unconditional[rule.syscall].push_back(&rule);
    }
    if (rule.syscall == "clone3" && rule.verdict.action == Action::kDeny && Refuses(rule)) {
      lints.push_back({SyscallLint::Kind::kClone3Errno, rule.origin});
    }
  }
  FindTwins(syscalls, restricted, lints);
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
    const auto shadow_of = [&](const SyscallRule& rule) {
      return ShadowOf(policy, unconditional, rule);
    };
    if (std::ranges::all_of(named, shadow_of)) {
      lints.push_back({.kind = SyscallLint::Kind::kShadowed,
                       .origin = first.origin,
                       .other = shadow_of(first)->origin});
    }
    if (named.size() == 1 && (first.syscall == "uprobe" || first.syscall == "uretprobe")) {
      lints.push_back({SyscallLint::Kind::kUnfiltered, first.origin});
    }
  }
  if (const std::optional<Origin> grant = GrantOf(syscalls, "io_uring_setup")) {
    lints.push_back({SyscallLint::Kind::kIoUring, *grant});
  }
  for (const char* const syscall : {"ptrace", "process_vm_writev", "pidfd_getfd"}) {
    const std::optional<Origin> grant = GrantOf(syscalls, syscall);
    if (!grant) continue;
    lints.push_back({SyscallLint::Kind::kPtrace, *grant, syscall});
    break;
  }
  return lints;
}

}  // namespace cordon
