// The common form of every imported format: for each syscall, a list of clauses, where the first
// match decides.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler/policy/syscall_rules.h"
#include "support/error.h"

namespace cordon::import {

inline constexpr uint64_t kAllBits = ~uint64_t{0};
inline constexpr unsigned kArgCount = 6;
inline constexpr uint64_t kMaxErrno = 4095;

using Args = std::array<uint64_t, kArgCount>;

// `(args[index] & mask) comparison value`. Only == and != come with a mask.
struct ArgTest {
  unsigned index = 0;
  Comparison comparison = Comparison::kEq;
  uint64_t value = 0;
  uint64_t mask = kAllBits;

  bool Holds(uint64_t arg) const;
  auto operator<=>(const ArgTest&) const = default;
};

struct Clause {
  std::vector<ArgTest> tests;  // All must hold.
  Verdict verdict;
  std::string place;    // In the source, safe to print: "p.json: syscalls[3]", "a.policy:12".
  std::string comment;  // The source's own, safe to print.

  bool Matches(const Args& args) const;
};

struct Profile {
  std::string name;
  Verdict fallback;
  std::map<std::string, std::vector<Clause>> syscalls;
  // Whether an unnamed clone3 may get a policy's ENOSYS instead of `fallback`.
  bool clone3_is_newer = false;
  std::vector<std::string> notes;  // For the policy's opening comment.
};

// Keeps each line once, in order.
class Warnings {
 public:
  void Add(const std::string& place, const std::string& message);
  std::vector<std::string> Take();

 private:
  std::vector<std::string> lines_;
  std::set<std::string> seen_;
  size_t left_out_ = 0;
};

// A short file can ask for very many tests: a list of names times a list of conditions.
class ClauseBudget {
 public:
  llvm::Error Spend(std::span<const Clause> clauses, const std::string& place);

 private:
  size_t spent_ = 0;
};

llvm::Error ErrorAt(const std::string& place, const std::string& message);

bool SameVerdict(const Verdict& a, const Verdict& b);
std::string DescribeVerdict(const Verdict& verdict);  // "allow", "deny with EACCES"

// False only if no call can match both.
bool MayOverlap(const Clause& a, const Clause& b);

// Clauses with different verdicts are compared in pairs, so their number is limited.
llvm::Error CheckMixedCount(const std::string& syscall, const std::vector<Clause>& clauses);

bool IsSyscallName(std::string_view name);
std::string UnknownSyscall(std::string_view name);  // The message, with a suggestion.

// The verdicts for actions that a policy cannot spell in full. Each warns of what will change.
// A listener is kAsk, and errno 0 stays 0, until NarrowVerdicts.
Verdict ErrnoVerdict(uint64_t number, const std::string& place, Warnings& warnings);
Verdict TraceVerdict(uint64_t data, const std::string& place, Warnings& warnings);
Verdict NotifyVerdict(const std::string& place, Warnings& warnings);

// libseccomp's masked comparison, which ignores the bits of `value` outside `mask`.
ArgTest MaskedEquals(unsigned index, uint64_t mask, uint64_t value, const std::string& place,
                     Warnings& warnings);

}  // namespace cordon::import
