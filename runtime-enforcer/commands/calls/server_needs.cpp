#include "runtime-enforcer/commands/calls/server_needs.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/evaluate.h"
#include "runtime-enforcer/monitor/refusals.h"

namespace cordon::enforcer {
namespace {

struct Need {
  const char* syscall;
  std::array<uint64_t, 6> args{};  // The arguments that a policy is likely to test.
};

constexpr auto kNeeds = std::to_array<Need>({
    {"brk"},
    {"clone", {CLONE_VM | CLONE_VFORK | SIGCHLD}},
    {"close"},
    {"dup3"},
    {"execve"},
    {"exit_group"},
    {"fcntl", {3, F_SETFL, O_NONBLOCK}},
    {"getdents64"},
    {"getpid"},
    {"kill", {UINT64_MAX, SIGKILL}},
    {"lseek"},
    {"newfstatat"},
    {"openat"},
    {"pipe2"},
    {"ppoll"},
    {"prctl", {PR_SET_DUMPABLE}},
    {"prlimit64", {0, RLIMIT_LOCKS, 1}},
    {"read"},
    {"rt_sigprocmask"},
    {"setsid"},
    {"signalfd4"},
    {"wait4"},
    {"write", {1}},
});

}  // namespace

llvm::Error CheckServerNeeds(const Job& job, AcceptMissing& accept) {
  const Policy& policy = job.policy;
  Refusals refusals(accept);
  std::map<std::string, std::pair<Origin, std::vector<std::string>>> refused;
  for (const Need& need : kNeeds) {
    const SyscallProbe probe{AuditArch(kHostArch),
                             SyscallNumber(kHostArch, need.syscall).value_or(0), need.args};
    const Decision decision = Decide(policy.syscalls, kHostArch, probe);
    if (decision.verdict.action <= Action::kLog) continue;
    const Origin& origin =
        decision.rule != nullptr ? decision.rule->origin : policy.syscalls.fallback.origin;
    auto& [place, names] = refused[origin.ToString()];
    place = origin;
    names.emplace_back(need.syscall);
  }
  for (const auto& [key, entry] : refused) {
    refusals.Add(entry.first, "this refuses " + llvm::join(entry.second, ", ") +
                                  ", without which a sandbox cannot take calls; allow that, or "
                                  "use one `cordon run` for each command");
  }
  const unsigned trace = CapabilityNumber("sys_ptrace").value_or(0);
  for (const CapabilityRule& rule : policy.capabilities) {
    if (rule.name != "sys_ptrace" || ((GrantedCapabilities(policy) >> trace) & 1) == 0) continue;
    refusals.Add(rule.origin,
                 "with sys_ptrace, one call could read and forge the others; remove it, or use one "
                 "`cordon run` for each command");
  }
  return refusals.Take();
}

bool AsksAboutStart(const SyscallRules& rules) {
  return rules.fallback.value.action == Action::kAsk ||
         std::ranges::any_of(rules.rules, [](const SyscallRule& rule) {
           const std::string& name = rule.syscall;
           return rule.verdict.action == Action::kAsk &&
                  (name == "execve" || name == "chdir" || name == "ioctl");
         });
}

}  // namespace cordon::enforcer
