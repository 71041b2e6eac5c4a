#include "runtime-enforcer/monitor/remedy.h"

#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/guards.h"

namespace cordon::enforcer {
namespace {

void CollectOperands(const Condition& condition, Arch arch, std::string_view syscall,
                     std::map<unsigned, ResolvedOperand>& operands) {
  for (const Condition& child : condition.children) CollectOperands(child, arch, syscall, operands);
  if (condition.kind != Condition::Kind::kTest) return;
  const ResolvedOperand operand = Resolve(condition.operand, arch, syscall);
  operands.try_emplace(operand.index, operand);
}

std::string Spell(uint64_t value, Arch arch, std::string_view syscall, unsigned index,
                  ArgWidth width) {
  for (const std::string_view name : ConstantsFor(arch, syscall, index).names) {
    if (value != 0 && Resolve(Value{0, {std::string(name)}}, arch, width) == value)
      return std::string(name);
  }
  return value < 256 ? std::to_string(value) : "0x" + llvm::utohexstr(value, /*LowerCase=*/true);
}

bool IsAmong(std::string_view syscall, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    return name.starts_with('@') ? llvm::is_contained(SyscallGroup(name.substr(1)), syscall)
                                 : name == syscall;
  });
}

// Empty for a call that works once it is allowed, and that reaches nothing outside the sandbox.
std::string AdviceAgainst(std::string_view syscall, const SyscallProbe& probe) {
  constexpr uint64_t kNewNamespace = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                     CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  if (IsAmong(syscall, {"@mount", "setns"}) ||
      (IsAmong(syscall, {"clone", "unshare"}) && (probe.args[0] & kNewNamespace) != 0)) {
    return "the program is building a sandbox or a container, which cannot nest in this one; turn "
           "that off in the program";
  }
  if (IsAmong(syscall, {"@io-uring"})) {
    return "io_uring would bypass the filter, and most programs manage without it; if this one "
           "does, deny the call `with ENOSYS quiet`";
  }
  const uint64_t mode = syscall == "mknod"     ? probe.args[1]
                        : syscall == "mknodat" ? probe.args[2]
                                               : 0;
  if (S_ISCHR(mode) || S_ISBLK(mode) || (syscall == "socket" && probe.args[0] == AF_PACKET) ||
      IsAmong(syscall, {"@clock-set", "@module", "@raw-io", "@reboot", "@swap", "acct", "bpf",
                        "open_by_handle_at", "quotactl", "quotactl_fd", "setdomainname",
                        "sethostname", "syslog", "vhangup"})) {
    return "it needs a privilege, so allowing the call would not make it work";
  }
  if (IsAmong(syscall, {"@keyring"})) return "the kernel's keyrings may hold your credentials";
  if (syscall == "ptrace")
    return "a debugger needs it, but Cordon cannot observe the files of a workload that has it";
  if (IsAmong(syscall, {"perf_event_open", "userfaultfd"}))
    return "attacks on the kernel often use it; allow it only at level gvisor or microvm";
  return "";
}

// Where the policy allows only some uses of a call, so does the suggestion.
std::string AllowLine(const FilterSpec& spec, std::string_view syscall, const SyscallProbe& probe) {
  // A program that gets one of these goes on to need the others.
  for (const std::string_view group : {"@aio", "@sandbox"}) {
    if (IsAmong(syscall, {group})) return "allow " + std::string(group);
  }
  std::map<unsigned, ResolvedOperand> operands;
  for (const SyscallRule& rule : spec.rules.rules) {
    if (rule.syscall == syscall && rule.condition && LetsRun(rule.verdict.action)) {
      CollectOperands(*rule.condition, spec.arch, syscall, operands);
    }
  }
  const std::vector<SyscallArg> args = SyscallArgs(spec.arch, syscall);
  std::string line = "allow " + std::string(syscall);
  const char* joint = " if ";
  for (const auto& entry : operands) {
    const unsigned index = entry.first;
    const bool named = index < args.size();
    const ArgWidth width = named ? args[index].width : ArgWidth::k64;
    line.append(std::exchange(joint, " and "))
        .append(named ? std::string(args[index].name) : "arg" + std::to_string(index))
        .append(" == ")
        .append(Spell(probe.args[index] & WidthMask(width), spec.arch, syscall, index, width));
  }
  return line;
}

}  // namespace

std::string Remedy::ToString() const {
  if (!impossible.empty()) return "no rule for this call can allow it: " + impossible;
  if (!advice.empty()) return advice;
  if (remove.empty()) return "to allow it, add to syscalls { }: " + add;
  return "to allow it, remove " + llvm::join(remove, " and ") +
         (add.empty() ? "" : ", and add to syscalls { }: " + add);
}

Remedy FindRemedy(const FilterSpec& spec, const SyscallProbe& probe) {
  if (Decide(spec, probe).reason == Decision::Reason::kForeignAbi) {
    return {.impossible = "it is not a native " + std::string(ArchName(spec.arch)) + " call"};
  }
  const std::optional<std::string_view> name = SyscallName(spec.arch, probe.number);
  if (!name) return {.impossible = "this version of Cordon has no name for it"};
  const auto matches = [&](const SyscallRule& rule) {
    return rule.syscall == *name && Matches(rule, spec.arch, probe.args);
  };
  for (const SyscallRule& guard : spec.guards) {
    if (guard.verdict.action == Action::kDeny && matches(guard)) {
      return {.impossible = std::string(GuardReason(*name))};
    }
  }

  Remedy remedy{.advice = AdviceAgainst(*name, probe)};
  bool allowed = LetsRun(spec.rules.fallback.value.action);
  for (const SyscallRule& rule : spec.rules.rules) {
    if (!matches(rule)) continue;
    if (LetsRun(rule.verdict.action)) {
      allowed = true;
    } else if (IsBuiltIn(rule.origin)) {
      return {.impossible = "the standard library denies it, at " + rule.origin.ToString()};
    } else if (std::ranges::count(remedy.remove, rule.origin.ToString()) == 0) {
      remedy.remove.push_back(rule.origin.ToString());
    }
  }
  if (!allowed) remedy.add = AllowLine(spec, *name, probe);
  return remedy;
}

}  // namespace cordon::enforcer
