#include "compiler/bpf/formula.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <cstddef>

namespace cordon {
namespace {

using Kind = Formulas::Kind;
using Span = Formulas::Span;

// Both architectures are little-endian.
Field LowHalf(const ResolvedOperand& operand) {
  return {static_cast<uint32_t>(offsetof(seccomp_data, args) + 8 * operand.index),
          static_cast<uint32_t>(operand.mask)};
}

Field HighHalf(const ResolvedOperand& operand) {
  return {LowHalf(operand).offset + 4, static_cast<uint32_t>(operand.mask >> 32)};
}

Kind All(bool negated) { return negated ? Kind::kAny : Kind::kAll; }
Kind Any(bool negated) { return negated ? Kind::kAll : Kind::kAny; }

Span Only(uint64_t value) { return {value, value + 1}; }

std::vector<Span> Complement(const std::vector<Span>& spans) {
  std::vector<Span> gaps;
  uint64_t begin = 0;
  for (const Span& span : spans) {
    if (begin < span.begin) gaps.push_back({begin, span.begin});
    begin = span.end;
  }
  if (begin < kFieldEnd) gaps.push_back({begin, kFieldEnd});
  return gaps;
}

void CollectOperands(const Condition& condition, std::vector<Operand>& operands) {
  for (const Condition& child : condition.children) CollectOperands(child, operands);
  if (condition.kind != Condition::Kind::kTest) return;
  const Operand& operand = condition.operand;
  if (std::ranges::none_of(operands, [&](const Operand& known) {
        return known.name == operand.name && known.index == operand.index &&
               known.width == operand.width;
      })) {
    operands.push_back({operand.name, operand.index, operand.width});
  }
}

}  // namespace

Formulas::Formulas(Arch arch) : arch_(arch) {
  Intern({Kind::kAll});
  Intern({Kind::kAny});
}

Formulas::Id Formulas::Intern(Formula formula) {
  const auto [entry, is_new] = ids_.try_emplace(std::move(formula), formulas_.size());
  if (is_new) formulas_.push_back(&entry->first);
  return entry->second;
}

Formulas::Id Formulas::Set(Field field, std::vector<Span> spans, bool negated) {
  std::ranges::sort(spans, {}, &Span::begin);
  std::vector<Span> merged;
  for (const Span& raw : spans) {
    const Span span{NextValue(field, raw.begin), NextValue(field, raw.end)};
    if (span.begin == span.end) continue;
    if (merged.empty() || merged.back().end < span.begin) {
      merged.push_back(span);
    } else {
      merged.back().end = std::max(merged.back().end, span.end);
    }
  }
  if (negated) merged = Complement(merged);
  if (merged.empty()) return kFalse;
  if (merged.front() == Span{0, kFieldEnd}) return kTrue;
  return Intern({Kind::kSet, {}, field, std::move(merged)});
}

Formulas::Id Formulas::Join(Kind kind, const std::vector<Id>& parts) {
  if (parts.size() == 1) return parts.front();
  const bool all = kind == Kind::kAll;
  std::vector<Id> flat;
  for (const Id part : parts) {
    const Formula& formula = (*this)[part];
    if (formula.kind == kind) {
      flat.insert(flat.end(), formula.parts.begin(), formula.parts.end());
    } else {
      flat.push_back(part);
    }
  }

  // An intersection is the complement of the union of the complements.
  std::map<Field, std::vector<Span>> unions;
  for (const Id part : flat) {
    const Formula& formula = (*this)[part];
    if (formula.kind != Kind::kSet) continue;
    const std::vector<Span> spans = all ? Complement(formula.spans) : formula.spans;
    std::vector<Span>& known = unions[formula.field];
    known.insert(known.end(), spans.begin(), spans.end());
  }

  const Id decisive = all ? kFalse : kTrue;
  Formula joined{kind};
  for (Id part : flat) {
    if ((*this)[part].kind == Kind::kSet) {
      auto entry = unions.extract((*this)[part].field);
      if (entry.empty()) continue;
      part = Set(entry.key(), std::move(entry.mapped()), all);
    }
    if (part == decisive) return decisive;
    joined.parts.push_back(part);
  }
  return joined.parts.size() == 1 ? joined.parts.front() : Intern(std::move(joined));
}

Formulas::Id Formulas::OneOf(const ResolvedOperand& operand, const std::vector<Value>& values,
                             bool negated) {
  std::map<uint32_t, std::vector<Span>> lows_by_high;
  for (const Value& value : values) {
    const uint64_t bits = Resolve(value, arch_, operand.width);
    lows_by_high[bits >> 32].push_back(Only(bits % kFieldEnd));
  }
  std::vector<Id> options;
  options.reserve(lows_by_high.size());
  for (auto& [high, lows] : lows_by_high) {
    options.push_back(Join(All(negated), {Set(HighHalf(operand), {Only(high)}, negated),
                                          Set(LowHalf(operand), std::move(lows), negated)}));
  }
  return Join(Any(negated), options);
}

Formulas::Id Formulas::AtLeast(const ResolvedOperand& operand, uint64_t value, bool negated) {
  const uint64_t high = value >> 32;
  const Id above = Set(HighHalf(operand), {{high + 1, kFieldEnd}}, negated);
  const Id tied = Set(HighHalf(operand), {Only(high)}, negated);
  const Id low = Set(LowHalf(operand), {{value % kFieldEnd, kFieldEnd}}, negated);
  return Join(Any(negated), {above, Join(All(negated), {tied, low})});
}

Formulas::Id Formulas::Translate(const Condition& condition, std::string_view syscall,
                                 bool negated) {
  if (condition.kind == Condition::Kind::kNot) {
    return Translate(condition.children.front(), syscall, !negated);
  }
  if (condition.kind != Condition::Kind::kTest) {
    std::vector<Id> parts;
    parts.reserve(condition.children.size());
    for (const Condition& child : condition.children) {
      parts.push_back(Translate(child, syscall, negated));
    }
    return Join(condition.kind == Condition::Kind::kAnd ? All(negated) : Any(negated), parts);
  }

  const ResolvedOperand operand = Resolve(condition.operand, arch_, syscall);
  const Comparison comparison = condition.comparison;
  if (comparison == Comparison::kEq || comparison == Comparison::kIn) {
    return OneOf(operand, condition.values, negated);
  }
  if (comparison == Comparison::kNe) return OneOf(operand, condition.values, !negated);

  const uint64_t value = Resolve(condition.values.front(), arch_, operand.width);
  if (comparison == Comparison::kLt || comparison == Comparison::kLe) negated = !negated;
  if (comparison == Comparison::kLt || comparison == Comparison::kGe) {
    return AtLeast(operand, value, negated);
  }
  if (value == ~uint64_t{0}) return negated ? kTrue : kFalse;
  return AtLeast(operand, value + 1, negated);
}

Formulas::Id Formulas::Of(const SyscallRule& rule) {
  if (!rule.condition) return kTrue;
  Shared& shared = shared_[rule.condition.get()];
  if (shared.operands.empty()) CollectOperands(*rule.condition, shared.operands);
  std::vector<std::pair<unsigned, ArgWidth>> shape;
  for (const Operand& operand : shared.operands) {
    const ResolvedOperand resolved = Resolve(operand, arch_, rule.syscall);
    shape.emplace_back(resolved.index, resolved.width);
  }
  const auto [entry, is_new] = shared.by_shape.try_emplace(std::move(shape));
  if (is_new) entry->second = Translate(*rule.condition, rule.syscall, false);
  return entry->second;
}

}  // namespace cordon
