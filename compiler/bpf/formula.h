// Conditions as BPF can test them: sets of values of 32-bit fields, joined by `and` and `or`.
// Names are resolved, 64-bit tests are split, and `not` is pushed into the sets.
#pragma once

#include <map>
#include <vector>

#include "compiler/bpf/decision_graph.h"
#include "compiler/policy/syscall_rules.h"

namespace cordon {

// Equal formulas have equal ids.
class Formulas {
 public:
  using Id = uint32_t;
  static constexpr Id kTrue = 0;
  static constexpr Id kFalse = 1;

  enum class Kind { kAll, kAny, kSet };

  // From `begin` up to `end`. Both are values that the field can hold, or kFieldEnd.
  struct Span {
    uint64_t begin;
    uint64_t end;

    auto operator<=>(const Span&) const = default;
  };

  struct Formula {
    Kind kind;
    std::vector<Id> parts;    // For kAll and kAny.
    Field field;              // For kSet.
    std::vector<Span> spans;  // For kSet: sorted, with gaps between them.

    auto operator<=>(const Formula&) const = default;
  };

  explicit Formulas(Arch arch);

  // Where `rule` matches. The rule must outlive this object.
  Id Of(const SyscallRule& rule);

  // kAll or kAny of `parts`. Sets of one field are merged.
  Id Join(Kind kind, const std::vector<Id>& parts);

  const Formula& operator[](Id id) const { return *formulas_[id]; }

 private:
  // The rules of one statement share a condition, which means the same for all the syscalls whose
  // arguments have the same places and widths.
  struct Shared {
    std::vector<Operand> operands;
    std::map<std::vector<std::pair<unsigned, ArgWidth>>, Id> by_shape;
  };

  Id Intern(Formula formula);
  Id Set(Field field, std::vector<Span> spans, bool negated);
  Id Translate(const Condition& condition, std::string_view syscall, bool negated);
  Id OneOf(const ResolvedOperand& operand, const std::vector<Value>& values, bool negated);
  Id AtLeast(const ResolvedOperand& operand, uint64_t value, bool negated);

  Arch arch_;
  std::map<Formula, Id> ids_;
  std::vector<const Formula*> formulas_;
  std::map<const Condition*, Shared> shared_;
};

}  // namespace cordon
