// The `syscalls` section. Names stay names here: they resolve only once a target is chosen.
#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/kernel_abi.h"
#include "compiler/policy/origin.h"

namespace cordon {

// From the mildest to the strictest.
enum class Action { kAllow, kLog, kTrace, kAsk, kDeny, kTrap, kKillThread, kKill };

std::string_view ActionName(Action action);  // As a policy spells it.

struct Verdict {
  Action action = Action::kDeny;
  uint16_t error = EPERM;  // Only for kDeny.
  bool quiet = false;      // Only for kDeny: expected, so not a violation.
};

// A constant: the bitwise or of a number and some named constants.
struct Value {
  uint64_t number = 0;  // In two's complement if it was written negative.
  std::vector<std::string> names;
};

// `name`, `arg2` or `arg2:64`, with `& mask` if there is one.
struct Operand {
  std::string name;  // Empty when it goes by `index`.
  unsigned index = 0;
  std::optional<ArgWidth> width;  // Overrides the kernel's width.
  std::optional<Value> mask;
};

enum class Comparison { kEq, kNe, kLt, kLe, kGt, kGe, kIn };

struct Condition {
  enum class Kind { kTest, kAnd, kOr, kNot };
  Kind kind = Kind::kTest;

  // kTest. There is one value, except for kIn.
  Operand operand;
  Comparison comparison = Comparison::kEq;
  std::vector<Value> values;

  std::vector<Condition> children;  // One for kNot, and one or more for kAnd and kOr.
};

// One syscall of one statement: lists and groups are already expanded.
struct SyscallRule {
  std::string syscall;
  Verdict verdict;
  std::shared_ptr<const Condition> condition;  // Null matches every call.
  Origin origin;
};

struct SyscallRules {
  Setting<Verdict> fallback;  // The `default`.
  std::vector<SyscallRule> rules;
};

// An operand's place in one call on one architecture. `mask` is already cut to `width`.
struct ResolvedOperand {
  unsigned index;
  ArgWidth width;
  uint64_t mask;
};

// The checker has made sure that each name resolves. An index past the call's arguments is 64 bits.
ResolvedOperand Resolve(const Operand& operand, Arch arch, std::string_view syscall);
uint64_t Resolve(const Value& value, Arch arch, ArgWidth width);

}  // namespace cordon
