#include "compiler/import/narrow.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::import {
namespace {

enum class Outcome { kDepends, kAlways, kNever };

std::string DescribeArg(Arch arch, const std::string& syscall, unsigned index) {
  return Quoted(SyscallArgs(arch, syscall)[index].name) + " of " + Quoted(syscall);
}

// Whether `value` is a negative number of `width`, written with all 64 bits.
bool IsSignExtended(uint64_t value, ArgWidth width) {
  return (value | (WidthMask(width) >> 1)) == kAllBits;
}

// The test's mask must already be narrowed.
Outcome OutcomeOf(const ArgTest& test) {
  const bool equality = test.comparison == Comparison::kEq || test.comparison == Comparison::kNe;
  const bool fixed = equality ? test.mask == 0 || (test.value & ~test.mask) != 0
                              : test.Holds(0) == test.Holds(kAllBits);
  if (!fixed) return Outcome::kDepends;
  return test.Holds(0) ? Outcome::kAlways : Outcome::kNever;
}

// Whether setting the upper bits changes the result of `test` in favour of the milder verdict.
bool CanBeEvaded(const ArgTest& test, ArgWidth width, const Verdict& matched,
                 const Verdict& otherwise) {
  const uint64_t upper = test.mask & ~WidthMask(width);
  if (upper == 0 || matched.action == otherwise.action) return false;
  const bool holds_with_junk = test.Holds(upper & ~test.value) || test.Holds(upper);
  return holds_with_junk == (matched.action < otherwise.action);
}

// False if the clause can no longer match.
bool NarrowClause(Clause& clause, const std::string& syscall, const Verdict& otherwise, Arch arch,
                  Warnings& warnings) {
  std::vector<ArgTest> kept;
  for (const ArgTest& whole : clause.tests) {
    const ArgWidth width = WidthOf(arch, syscall, whole.index);
    const uint64_t bits = WidthMask(width);
    const auto reads = [&] {
      return "the kernel reads " + std::to_string(static_cast<int>(width)) + " bits of " +
             DescribeArg(arch, syscall, whole.index);
    };
    ArgTest test = whole;
    test.mask &= bits;
    if (test.value > bits && IsSignExtended(test.value | ~whole.mask, width)) {
      test.value &= bits;
      warnings.Add(clause.place, reads() + ", so the negative number 0x" +
                                     llvm::utohexstr(whole.value, true) + " is cut to that width");
    }
    const Outcome outcome = OutcomeOf(test);
    if (outcome == Outcome::kDepends) {
      if (CanBeEvaded(whole, width, clause.verdict, otherwise)) {
        warnings.Add(clause.place, reads() +
                                       " and the source compares more, so setting upper bits "
                                       "evades its refusal; the policy ignores them");
      }
      if (SyscallNumber(arch, syscall) && whole.index >= SyscallArgs(arch, syscall).size()) {
        warnings.Add(clause.place,
                     Quoted(syscall) + " has no argument " + std::to_string(whole.index) +
                         ", so this condition tests a register that the caller can set freely");
      }
      kept.push_back(test);
      continue;
    }
    const bool cut = OutcomeOf(whole) == Outcome::kDepends;
    if (cut || outcome == Outcome::kNever) {
      warnings.Add(
          clause.place,
          (cut ? reads() + ", so a condition on it" : "a condition of " + Quoted(syscall)) +
              (outcome == Outcome::kNever ? " never holds; its rule is dropped"
                                          : " always holds and is dropped"));
    }
    if (outcome == Outcome::kNever) return false;
  }
  clause.tests = std::move(kept);
  return true;
}

}  // namespace

ArgWidth WidthOf(Arch arch, std::string_view syscall, unsigned index) {
  const std::vector<SyscallArg> args = SyscallArgs(arch, syscall);
  return index < args.size() ? args[index].width : ArgWidth::k64;
}

void NarrowVerdicts(Profile& profile) {
  const auto narrow = [](Verdict& verdict) {
    if (verdict.action == Action::kAsk || verdict.error == 0) verdict = {Action::kDeny, ENOSYS};
  };
  narrow(profile.fallback);
  for (auto& [syscall, clauses] : profile.syscalls) {
    for (Clause& clause : clauses) narrow(clause.verdict);
  }
}

void NarrowToKernelWidths(Profile& profile, Arch arch, Warnings& warnings) {
  for (auto& [syscall, clauses] : profile.syscalls) {
    const bool has_else = !clauses.empty() && clauses.back().tests.empty();
    const Verdict otherwise = has_else ? clauses.back().verdict : profile.fallback;
    std::vector<Clause> kept;
    std::set<std::vector<ArgTest>> seen;
    for (Clause& clause : clauses) {
      if (!NarrowClause(clause, syscall, otherwise, arch, warnings)) continue;
      if (!seen.insert(clause.tests).second) continue;
      const bool last = clause.tests.empty();
      // A conditional clause is redundant if it comes just before an unconditional one with the
      // same verdict.
      while (last && !kept.empty() && SameVerdict(kept.back().verdict, clause.verdict)) {
        kept.pop_back();
      }
      kept.push_back(std::move(clause));
      if (last) break;
    }
    while (!kept.empty() && SameVerdict(kept.back().verdict, profile.fallback)) kept.pop_back();
    clauses = std::move(kept);
  }
}

}  // namespace cordon::import
