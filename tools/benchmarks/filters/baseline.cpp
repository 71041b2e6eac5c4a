#include "tools/benchmarks/filters/baseline.h"

#include <algorithm>

namespace cordon {
namespace {

using Tests = std::vector<scmp_arg_cmp>;
using Alternatives = std::vector<Tests>;

scmp_compare Operator(Comparison comparison, bool negated) {
  switch (comparison) {
    case Comparison::kEq:
    case Comparison::kIn:
      return negated ? SCMP_CMP_NE : SCMP_CMP_EQ;
    case Comparison::kNe:
      return negated ? SCMP_CMP_EQ : SCMP_CMP_NE;
    case Comparison::kLt:
      return negated ? SCMP_CMP_GE : SCMP_CMP_LT;
    case Comparison::kLe:
      return negated ? SCMP_CMP_GT : SCMP_CMP_LE;
    case Comparison::kGt:
      return negated ? SCMP_CMP_LE : SCMP_CMP_GT;
    case Comparison::kGe:
      break;
  }
  return negated ? SCMP_CMP_LT : SCMP_CMP_GE;
}

Alternatives OfTest(const Condition& test, const FilterSpec& spec, const SyscallRule& rule,
                    bool negated) {
  const ResolvedOperand operand = Resolve(test.operand, spec.arch, rule.syscall);
  const scmp_compare op = Operator(test.comparison, negated);
  Alternatives alternatives;
  for (const Value& written : test.values) {
    const uint64_t value = Resolve(written, spec.arch, operand.width);
    if (test.operand.mask) {
      // libseccomp has no masked `!=`. One `==` is the cheapest possible substitute.
      alternatives.push_back({{operand.index, SCMP_CMP_MASKED_EQ, operand.mask, value}});
    } else {
      alternatives.push_back({{operand.index, op, value, 0}});
    }
    if (op == SCMP_CMP_NE) break;
  }
  return alternatives;
}

Alternatives Product(const Alternatives& left, const Alternatives& right) {
  Alternatives product;
  for (const Tests& first : left) {
    for (const Tests& second : right) {
      Tests& both = product.emplace_back(first);
      std::ranges::copy_if(second, std::back_inserter(both), [&](const scmp_arg_cmp& test) {
        return std::ranges::find(first, test.arg, &scmp_arg_cmp::arg) == first.end();
      });
    }
  }
  return product;
}

Alternatives Expand(const Condition& condition, const FilterSpec& spec, const SyscallRule& rule,
                    bool negated) {
  if (condition.kind == Condition::Kind::kTest) return OfTest(condition, spec, rule, negated);
  if (condition.kind == Condition::Kind::kNot) {
    return Expand(condition.children.front(), spec, rule, !negated);
  }
  const bool all = (condition.kind == Condition::Kind::kAnd) != negated;
  Alternatives result(all ? 1 : 0);
  for (const Condition& child : condition.children) {
    const Alternatives part = Expand(child, spec, rule, negated);
    if (all) {
      result = Product(result, part);
    } else {
      result.insert(result.end(), part.begin(), part.end());
    }
  }
  return result;
}

}  // namespace

Baseline::Baseline(const FilterSpec& spec)
    : arch_(spec.arch), fallback_(ReturnValue(spec.rules.fallback.value, spec.mode)) {
  for (const SyscallRule& rule : spec.rules.rules) {
    const std::optional<uint32_t> number = SyscallNumber(spec.arch, rule.syscall);
    if (!number) continue;
    for (Tests& tests :
         rule.condition ? Expand(*rule.condition, spec, rule, false) : Alternatives(1)) {
      rules_.push_back({*number, ReturnValue(rule.verdict, spec.mode), std::move(tests)});
    }
  }
}

llvm::Expected<BpfProgram> Baseline::Emit(LibseccompFilter::Shape shape) const {
  CORDON_ASSIGN(LibseccompFilter filter,
                LibseccompFilter::Create(arch_, shape, fallback_, SCMP_ACT_KILL_PROCESS));
  for (const Rule& rule : rules_) CORDON_TRY(filter.Add(rule.number, rule.value, rule.tests));
  return filter.Export();
}

}  // namespace cordon
