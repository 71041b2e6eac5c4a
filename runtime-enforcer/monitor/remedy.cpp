#include "runtime-enforcer/monitor/remedy.h"

#include <algorithm>
#include <map>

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

// Where the policy allows only some uses of a call, so does the suggestion.
std::string AllowLine(const FilterSpec& spec, std::string_view syscall, const SyscallProbe& probe) {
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

  Remedy remedy;
  bool allowed = LetsRun(spec.rules.fallback.value.action);
  for (const SyscallRule& rule : spec.rules.rules) {
    if (!matches(rule)) continue;
    if (LetsRun(rule.verdict.action)) {
      allowed = true;
    } else if (std::ranges::count(remedy.remove, rule.origin.ToString()) == 0) {
      remedy.remove.push_back(rule.origin.ToString());
    }
  }
  if (!allowed) remedy.add = AllowLine(spec, *name, probe);
  return remedy;
}

}  // namespace cordon::enforcer
