#include "compiler/policy/evaluate.h"

#include <algorithm>

#include "support/error.h"

namespace cordon {
namespace {

bool Holds(const Condition& condition, Arch arch, std::string_view syscall,
           const std::array<uint64_t, 6>& args) {
  const auto holds = [&](const Condition& child) { return Holds(child, arch, syscall, args); };
  switch (condition.kind) {
    case Condition::Kind::kAnd:
      return std::ranges::all_of(condition.children, holds);
    case Condition::Kind::kOr:
      return std::ranges::any_of(condition.children, holds);
    case Condition::Kind::kNot:
      return !holds(condition.children.front());
    case Condition::Kind::kTest:
      break;
  }
  const ResolvedOperand operand = Resolve(condition.operand, arch, syscall);
  return std::ranges::any_of(condition.values, [&](const Value& value) {
    return Compare(args[operand.index] & operand.mask, condition.comparison,
                   Resolve(value, arch, operand.width));
  });
}

}  // namespace

std::string VerdictText(const Verdict& verdict) {
  std::string text(ActionName(verdict.action));
  if (verdict.action != Action::kDeny) return text;
  if (verdict.error != EPERM) {
    const std::optional<std::string_view> name = ErrnoName(verdict.error);
    text += " with " + (name ? std::string(*name) : std::to_string(verdict.error));
  }
  return verdict.quiet ? text + " quiet" : text;
}

bool Compare(uint64_t left, Comparison comparison, uint64_t right) {
  switch (comparison) {
    case Comparison::kEq:
    case Comparison::kIn:
      return left == right;
    case Comparison::kNe:
      return left != right;
    case Comparison::kLt:
      return left < right;
    case Comparison::kLe:
      return left <= right;
    case Comparison::kGt:
      return left > right;
    case Comparison::kGe:
      return left >= right;
  }
  return false;
}

ResolvedOperand Resolve(const Operand& operand, Arch arch, std::string_view syscall) {
  const std::vector<SyscallArg> args = SyscallArgs(arch, syscall);
  unsigned index = operand.index;
  if (!operand.name.empty()) {
    index = std::ranges::find(args, operand.name, &SyscallArg::name) - args.begin();
    CORDON_CHECK(index < args.size(), "argument names were checked");
  }
  const ArgWidth width =
      operand.width.value_or(index < args.size() ? args[index].width : ArgWidth::k64);
  return {index, width, operand.mask ? Resolve(*operand.mask, arch, width) : WidthMask(width)};
}

uint64_t Resolve(const Value& value, Arch arch, ArgWidth width) {
  uint64_t bits = value.number;
  for (const std::string& name : value.names) {
    const std::optional<int64_t> constant = ConstantValue(arch, name);
    CORDON_CHECK(constant.has_value(), "constant names were checked");
    bits |= static_cast<uint64_t>(*constant);
  }
  return bits & WidthMask(width);
}

bool Matches(const SyscallRule& rule, Arch arch, const std::array<uint64_t, 6>& args) {
  return !rule.condition || Holds(*rule.condition, arch, rule.syscall, args);
}

bool Beats(const SyscallRule& a, const SyscallRule& b) {
  if (a.verdict.action != b.verdict.action) return a.verdict.action > b.verdict.action;
  if (a.origin.policy != b.origin.policy) return a.origin.policy < b.origin.policy;
  return !a.verdict.quiet && b.verdict.quiet;
}

Verdict DefaultVerdict(const SyscallRules& rules, Arch arch, uint32_t number) {
  Verdict verdict = rules.fallback.value;
  // C libraries fall back to an older call on ENOSYS, and on no other error.
  if (verdict.action == Action::kDeny &&
      (number > LastSyscallNumber(arch) || number == SyscallNumber(arch, "clone3"))) {
    verdict.error = ENOSYS;
  }
  return verdict;
}

Decision Decide(const SyscallRules& rules, Arch arch, const SyscallProbe& probe) {
  if (probe.audit_arch != AuditArch(arch) ||
      (arch == Arch::kX86_64 && probe.number >= kFirstX32Number)) {
    return {{Action::kKill}, Decision::Reason::kForeignAbi};
  }
  const std::optional<std::string_view> name = SyscallName(arch, probe.number);
  const SyscallRule* winner = nullptr;
  for (const SyscallRule& rule : rules.rules) {
    if (rule.syscall != name || !Matches(rule, arch, probe.args)) continue;
    if (winner == nullptr || Beats(rule, *winner)) winner = &rule;
  }
  if (winner != nullptr) return {winner->verdict, Decision::Reason::kRule, winner};
  return {DefaultVerdict(rules, arch, probe.number), Decision::Reason::kDefault};
}

uint64_t GrantedCapabilities(const Policy& policy) {
  uint64_t allowed = 0;
  uint64_t denied = 0;
  for (const CapabilityRule& rule : policy.capabilities) {
    const std::optional<unsigned> number = CapabilityNumber(rule.name);
    CORDON_CHECK(number.has_value(), "capability names were checked");
    (rule.allow ? allowed : denied) |= uint64_t{1} << *number;
  }
  return allowed & ~denied;
}

}  // namespace cordon
