#include "compiler/analysis/rule_diagram.h"

#include <algorithm>
#include <bitset>

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

using Id = Diagrams::Id;

// Keeps the memory of one attempt under 100 MiB.
constexpr size_t kMaxStepsPerOrder = 2'000'000;

DataBits BitsOf(const ResolvedOperand& operand) {
  return {kFirstArgWord + 2 * operand.index, operand.mask};
}

Id ComparisonDiagram(Diagrams& diagrams, DataBits bits, Comparison comparison, uint64_t value) {
  switch (comparison) {
    case Comparison::kEq:
    case Comparison::kIn:
      return diagrams.Equals(bits, value);
    case Comparison::kNe:
      return diagrams.Not(diagrams.Equals(bits, value));
    case Comparison::kLt:
      return diagrams.Not(diagrams.AtLeast(bits, value));
    case Comparison::kLe:
      return diagrams.Not(diagrams.Above(bits, value));
    case Comparison::kGt:
      return diagrams.Above(bits, value);
    case Comparison::kGe:
      break;
  }
  return diagrams.AtLeast(bits, value);
}

Id ConditionDiagram(Diagrams& diagrams, Arch arch, std::string_view syscall,
                    const Condition& condition) {
  if (diagrams.exhausted()) return Diagrams::kFalse;
  std::vector<Id> parts;
  if (condition.kind == Condition::Kind::kTest) {
    const ResolvedOperand operand = Resolve(condition.operand, arch, syscall);
    for (const Value& value : condition.values) {
      parts.push_back(ComparisonDiagram(diagrams, BitsOf(operand), condition.comparison,
                                        Resolve(value, arch, operand.width)));
    }
    return diagrams.AnyOf(parts);
  }
  for (const Condition& child : condition.children) {
    parts.push_back(ConditionDiagram(diagrams, arch, syscall, child));
  }
  if (condition.kind == Condition::Kind::kNot) return diagrams.Not(parts.front());
  return condition.kind == Condition::Kind::kAnd ? diagrams.AllOf(parts) : diagrams.AnyOf(parts);
}

// Collects an order of bits. A bit keeps the first place that it is given.
class OrderBuilder {
 public:
  OrderBuilder() { Place({kNumberWord, ~uint64_t{0}}); }

  void Place(DataBits bits) {
    for (int bit = 63; bit >= 0; --bit) {
      const unsigned variable = 32 * bits.word + bit;
      if ((bits.mask >> bit & 1) == 0 || placed_[variable]) continue;
      placed_[variable] = true;
      order_[size_++] = variable;
    }
  }

  void Place(Arch arch, std::string_view syscall, const Condition& condition) {
    if (condition.kind == Condition::Kind::kTest) {
      Place(BitsOf(Resolve(condition.operand, arch, syscall)));
    }
    for (const Condition& child : condition.children) Place(arch, syscall, child);
  }

  BitOrder Finish() {
    for (unsigned word = 0; word < kDataWords; word += 2) Place({word, ~uint64_t{0}});
    return order_;
  }

 private:
  BitOrder order_{};
  std::bitset<kDataBits> placed_;
  size_t size_ = 0;
};

// Suits comparisons of whole arguments.
BitOrder ByArgument(Arch /*arch*/, const RuleList& /*rules*/) {
  static const BitOrder order = OrderBuilder().Finish();
  return order;
}

// Keeps together the flags that a condition names together.
BitOrder AsWritten(Arch arch, const RuleList& rules) {
  OrderBuilder builder;
  for (const SyscallRule* rule : rules) {
    if (rule->condition) builder.Place(arch, rule->syscall, *rule->condition);
  }
  return builder.Finish();
}

// Suits many rules that each tie a different pair of arguments together.
BitOrder Interleaved(Arch /*arch*/, const RuleList& /*rules*/) {
  OrderBuilder builder;
  for (int bit = 63; bit >= 0; --bit) {
    for (unsigned word = kFirstArgWord; word < kDataWords; word += 2) {
      builder.Place({word, uint64_t{1} << bit});
    }
  }
  return builder.Finish();
}

std::string Number(uint64_t value) {
  return value < 256 ? std::to_string(value) : "0x" + llvm::utohexstr(value, /*LowerCase=*/true);
}

}  // namespace

Id MatchDiagram(Diagrams& diagrams, Arch arch, const SyscallRule& rule) {
  if (!rule.condition) return Diagrams::kTrue;
  return ConditionDiagram(diagrams, arch, rule.syscall, *rule.condition);
}

Id MatchDiagram(Diagrams& diagrams, Arch arch, const RuleList& rules) {
  std::vector<Id> parts;
  for (const SyscallRule* rule : rules) parts.push_back(MatchDiagram(diagrams, arch, *rule));
  return diagrams.AnyOf(parts);
}

bool WithDiagrams(Arch arch, const RuleList& rules, StepBudget& budget,
                  llvm::function_ref<void(Diagrams&)> work) {
  for (const auto order : {ByArgument, AsWritten, Interleaved}) {
    if (budget.left == 0) break;
    Diagrams diagrams(order(arch, rules), std::min(budget.left, kMaxStepsPerOrder));
    work(diagrams);
    budget.left -= std::min(budget.left, diagrams.steps());
    if (!diagrams.exhausted()) return true;
  }
  return false;
}

SyscallProbe ToProbe(const DataWords& data) {
  SyscallProbe probe{data[kArchWord], data[kNumberWord]};
  for (size_t i = 0; i < probe.args.size(); ++i) {
    probe.args[i] = uint64_t{data[kFirstArgWord + 2 * i + 1]} << 32 | data[kFirstArgWord + 2 * i];
  }
  return probe;
}

std::string DescribeCall(Arch arch, const SyscallProbe& probe) {
  const bool native = probe.audit_arch == AuditArch(arch);
  const auto name = native ? SyscallName(arch, probe.number) : std::nullopt;
  size_t shown = name ? SyscallArgs(arch, *name).size() : 0;
  for (size_t i = shown; i < probe.args.size(); ++i) {
    if (probe.args[i] != 0) shown = i + 1;
  }
  std::string text = name ? std::string(*name) : "syscall " + std::to_string(probe.number);
  text += '(';
  for (size_t i = 0; i < shown; ++i) text += (i == 0 ? "" : ", ") + Number(probe.args[i]);
  text += ')';
  return native ? text : text + " from architecture " + Number(probe.audit_arch);
}

}  // namespace cordon
