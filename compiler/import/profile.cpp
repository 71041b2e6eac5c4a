#include "compiler/import/profile.h"

#include <algorithm>

#include "compiler/policy/evaluate.h"
#include "support/text.h"

namespace cordon::import {
namespace {

constexpr size_t kMaxWarnings = 200;
constexpr size_t kMaxMixedClauses = 1'000;
constexpr size_t kMaxClauses = 50'000;

bool IsBelow(const ArgTest& test) {
  return test.comparison == Comparison::kLt || test.comparison == Comparison::kLe;
}

// Whether `a` rules out `b`, both on one argument.
bool Excludes(const ArgTest& a, const ArgTest& b) {
  if (a.comparison == Comparison::kEq) {
    if ((b.mask & ~a.mask) == 0) return !b.Holds(a.value);
    return b.comparison == Comparison::kEq && ((a.value ^ b.value) & a.mask & b.mask) != 0;
  }
  const bool above = b.comparison == Comparison::kGt || b.comparison == Comparison::kGe;
  return IsBelow(a) && above && !b.Holds(a.comparison == Comparison::kLt ? a.value - 1 : a.value);
}

}  // namespace

bool ArgTest::Holds(uint64_t arg) const { return Compare(arg & mask, comparison, value); }

bool Clause::Matches(const Args& args) const {
  return std::ranges::all_of(tests,
                             [&](const ArgTest& test) { return test.Holds(args[test.index]); });
}

void Warnings::Add(const std::string& place, const std::string& message) {
  std::string line = place + ": warning: " + message;
  if (!seen_.insert(line).second) return;
  if (lines_.size() == kMaxWarnings) {
    ++left_out_;
  } else {
    lines_.push_back(std::move(line));
  }
}

std::vector<std::string> Warnings::Take() {
  if (left_out_ > 0) lines_.push_back(std::to_string(left_out_) + " more warnings are not shown");
  return std::move(lines_);
}

llvm::Error ClauseBudget::Spend(std::span<const Clause> clauses, const std::string& place) {
  for (const Clause& clause : clauses) spent_ += std::max<size_t>(clause.tests.size(), 1);
  if (spent_ <= kMaxClauses) return llvm::Error::success();
  return ErrorAt(place,
                 "too many rules and conditions: the limit is " + std::to_string(kMaxClauses));
}

llvm::Error ErrorAt(const std::string& place, const std::string& message) {
  return MakeError(place + ": " + message);
}

bool SameVerdict(const Verdict& a, const Verdict& b) {
  return a.action == b.action && (a.action != Action::kDeny || a.error == b.error);
}

std::string DescribeVerdict(const Verdict& verdict) {
  std::string text(ActionName(verdict.action));
  if (verdict.action != Action::kDeny || verdict.error == EPERM) return text;
  const std::optional<std::string_view> name = ErrnoName(verdict.error);
  return text + " with " + (name ? std::string(*name) : std::to_string(verdict.error));
}

bool MayOverlap(const Clause& a, const Clause& b) {
  for (const ArgTest& left : a.tests) {
    for (const ArgTest& right : b.tests) {
      if (left.index == right.index && (Excludes(left, right) || Excludes(right, left))) {
        return false;
      }
    }
  }
  return true;
}

llvm::Error CheckMixedCount(const std::string& syscall, const std::vector<Clause>& clauses) {
  if (clauses.size() <= kMaxMixedClauses) return llvm::Error::success();
  const auto other = std::ranges::find_if(clauses, [&](const Clause& clause) {
    return !SameVerdict(clause.verdict, clauses.front().verdict);
  });
  if (other == clauses.end()) return llvm::Error::success();
  return ErrorAt(other->place, "too many rules with different actions for " + Quoted(syscall) +
                                   ": the limit is " + std::to_string(kMaxMixedClauses));
}

bool IsSyscallName(std::string_view name) {
  return std::ranges::binary_search(SyscallNames(), name);
}

std::string UnknownSyscall(std::string_view name) {
  const std::optional<std::string_view> nearest = Nearest(name, SyscallNames());
  return "unknown syscall " + Quoted(name) +
         (nearest ? " (did you mean " + Quoted(*nearest) + "?)" : "");
}

Verdict ErrnoVerdict(uint64_t number, const std::string& place, Warnings& warnings) {
  if (number == 0) {
    warnings.Add(place,
                 "errno 0 skips a call and reports success, which a policy cannot say; it is "
                 "narrowed to 'deny with ENOSYS'");
  }
  if (number > kMaxErrno) {
    warnings.Add(place, "errno " + std::to_string(number) + " becomes 4095, the kernel's largest");
  }
  return {Action::kDeny, static_cast<uint16_t>(std::min(number, kMaxErrno))};
}

Verdict TraceVerdict(uint64_t data, const std::string& place, Warnings& warnings) {
  if (data != 0) {
    warnings.Add(place, "the number for the tracer, " + std::to_string(data) +
                            ", is dropped: 'trace' always passes 0");
  }
  return {Action::kTrace};
}

Verdict NotifyVerdict(const std::string& place, Warnings& warnings) {
  warnings.Add(place,
               "a policy cannot hand calls to another program's listener; they are narrowed to "
               "'deny with ENOSYS', as when nobody listens; write 'ask' to let a person decide");
  return {Action::kAsk};
}

ArgTest MaskedEquals(unsigned index, uint64_t mask, uint64_t value, const std::string& place,
                     Warnings& warnings) {
  if ((value & ~mask) != 0) {
    warnings.Add(place,
                 "the value has bits outside the mask; libseccomp ignores them, and so "
                 "does the policy");
  }
  if (mask == 0) warnings.Add(place, "the mask is 0, so this condition always holds");
  return {index, Comparison::kEq, value & mask, mask};
}

}  // namespace cordon::import
