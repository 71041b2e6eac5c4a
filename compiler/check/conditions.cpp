#include "compiler/check/conditions.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/numbers.h"
#include "compiler/syntax/diag.h"
#include "support/text.h"

namespace cordon::check {
namespace {

using ast::Expression;

// In the order of Comparison.
constexpr std::array<std::string_view, 7> kSigns = {"==", "!=", "<", "<=", ">", ">=", "in"};

// A number or a name within a constant.
struct Term {
  const ast::Word* word;
  std::optional<Integer> number;
};

std::nullopt_t Refuse(const ast::Word& word, const std::string& why, Diagnostics& diags) {
  diags.Report(word.span, Diag::kBadCondition, {why});
  return std::nullopt;
}

constexpr const char* kMixedBits = "'&' and '|' together need parentheses, as in 'flags & (A | B)'";

bool AddTerms(const Expression& expression, Value& value, std::vector<Term>& terms,
              Diagnostics& diags) {
  const ast::Word& word = expression.word;
  if (expression.kind == Expression::Kind::kBitOr) {
    bool valid = true;
    for (const Expression& operand : expression.operands) {
      valid = AddTerms(operand, value, terms, diags) && valid;
    }
    return valid;
  }
  if (expression.kind == Expression::Kind::kNumber) {
    const std::optional<Integer> number = ParseInteger(word, diags);
    if (!number) return false;
    value.number |= number->bits;
    terms.push_back({&word, number});
    return true;
  }
  if (expression.kind != Expression::Kind::kName || expression.width) {
    Refuse(word,
           expression.kind == Expression::Kind::kMixedBits
               ? kMixedBits
               : "expected a constant: numbers and names, joined by '|'",
           diags);
    return false;
  }
  if (std::ranges::none_of(kArchs,
                           [&](Arch arch) { return ConstantValue(arch, word.text).has_value(); })) {
    diags.Report(word.span, Diag::kUnknownConstant, {Quoted(word.text)})
        .Suggest(word.text, ConstantNames(),
                 word.text.front() >= 'a' ? "an argument can be compared only with a constant"
                                          : "write its value as a number");
    return false;
  }
  value.names.push_back(word.text);
  terms.push_back({&word});
  return true;
}

class ConditionChecker {
 public:
  ConditionChecker(std::span<const std::string_view> syscalls, Diagnostics& diags)
      : syscalls_(syscalls), diags_(diags) {}

  std::optional<Condition> Check(const Expression& expression) {
    Condition result;
    switch (expression.kind) {
      case Expression::Kind::kCompare:
        return CheckTest(expression);
      case Expression::Kind::kAnd:
        result.kind = Condition::Kind::kAnd;
        break;
      case Expression::Kind::kOr:
        result.kind = Condition::Kind::kOr;
        break;
      case Expression::Kind::kNot:
        result.kind = Condition::Kind::kNot;
        break;
      default:
        return Refuse(expression.word,
                      "expected a comparison, such as 'arg0 == 1' or 'flags & MASK != 0'", diags_);
    }
    for (const Expression& operand : expression.operands) {
      if (auto child = Check(operand)) result.children.push_back(std::move(*child));
    }
    if (result.children.size() != expression.operands.size()) return std::nullopt;
    return result;
  }

 private:
  std::optional<Condition> CheckTest(const Expression& test) {
    Condition result;
    result.comparison =
        static_cast<Comparison>(std::ranges::find(kSigns, test.word.text) - kSigns.begin());
    const Expression& left = test.operands.front();
    if (left.kind == Expression::Kind::kMixedBits) return Refuse(left.word, kMixedBits, diags_);
    const bool masked = left.kind == Expression::Kind::kBitAnd && left.operands.size() == 2;
    const Expression& argument = masked ? left.operands.front() : left;
    const std::optional<Operand> operand = CheckArgument(argument);
    if (!operand) return std::nullopt;
    result.operand = *operand;

    std::vector<Term> terms;
    bool valid =
        !masked || AddTerms(left.operands.back(), result.operand.mask.emplace(), terms, diags_);
    for (const Expression& value : std::span(test.operands).subspan(1)) {
      valid = AddTerms(value, result.values.emplace_back(), terms, diags_) && valid;
    }
    for (const std::string_view syscall : syscalls_) {
      for (const Arch arch : kArchs) {
        if (!SyscallNumber(arch, syscall)) continue;
        if (!HasArgument(arch, syscall, result.operand, argument.word) || !valid ||
            !Fit(arch, syscall, result.operand, argument.word, terms)) {
          return std::nullopt;
        }
        WarnIfConstant(arch, syscall, result, test);
      }
    }
    return valid ? std::optional(std::move(result)) : std::nullopt;
  }

  std::optional<Operand> CheckArgument(const Expression& argument) {
    const std::string& name = argument.word.text;
    if (argument.kind != Expression::Kind::kName || ConstantValue(kArchs.front(), name)) {
      return Refuse(argument.word,
                    "the left side of a comparison is an argument, with one '& MASK' at most",
                    diags_);
    }
    Operand operand;
    if (name.size() == 4 && name.starts_with("arg") && name[3] >= '0' && name[3] <= '5') {
      operand.index = name[3] - '0';
    } else {
      operand.name = name;
    }
    if (!argument.width) return operand;
    for (const ArgWidth width : {ArgWidth::k16, ArgWidth::k32, ArgWidth::k64}) {
      if (argument.width->text == std::to_string(static_cast<int>(width))) operand.width = width;
    }
    if (!operand.width) return Refuse(*argument.width, "a width is 16, 32 or 64", diags_);
    return operand;
  }

  bool HasArgument(Arch arch, std::string_view syscall, const Operand& operand,
                   const ast::Word& word) {
    const std::vector<SyscallArg> args = SyscallArgs(arch, syscall);
    // A register past the call's arguments holds junk. Naming a width shows that the author knows
    // this.
    if (operand.name.empty() ? operand.index < args.size() || operand.width
                             : std::ranges::count(args, operand.name, &SyscallArg::name) > 0) {
      return true;
    }
    std::vector<std::string_view> names(args.size());
    std::ranges::transform(args, names.begin(), &SyscallArg::name);
    diags_.Report(word.span, Diag::kUnknownArgument, {Quoted(syscall), Quoted(word.text)})
        .Suggest(word.text, operand.name.empty() ? std::span<std::string_view>() : std::span(names),
                 "it takes (" + llvm::join(names, ", ") + ")");
    return false;
  }

  bool Fit(Arch arch, std::string_view syscall, Operand operand, const ast::Word& argument,
           const std::vector<Term>& terms) {
    operand.mask.reset();  // Its names may not resolve here.
    const ArgWidth width = Resolve(operand, arch, syscall).width;
    return std::ranges::all_of(terms, [&](const Term& term) {
      const ast::Word& word = *term.word;
      std::optional<Integer> number = term.number;
      if (!number) {
        const std::optional<int64_t> value = ConstantValue(arch, word.text);
        if (!value) {
          diags_.Report(word.span, Diag::kUnknownConstant,
                        {Quoted(word.text) + " on " + std::string(ArchName(arch)) + ", which has " +
                         Quoted(syscall) + "; write its value as a number"});
          return false;
        }
        number = {static_cast<uint64_t>(*value), *value < 0};
      }
      // A negative constant wraps, but loses no digit.
      if ((number->negative ? ~number->bits : number->bits) <= WidthMask(width)) return true;
      diags_.Report(word.span, Diag::kDoesNotFit,
                    {Quoted(word.text), std::to_string(static_cast<int>(width)),
                     Quoted(argument.text) + " of " + Quoted(syscall)});
      return false;
    });
  }

  // Warns of two mistakes that would make a rule do nothing.
  void WarnIfConstant(Arch arch, std::string_view syscall, const Condition& test,
                      const Expression& written) {
    const bool equality = test.comparison == Comparison::kEq ||
                          test.comparison == Comparison::kNe || test.comparison == Comparison::kIn;
    if (equality && !test.operand.mask) return;
    const ResolvedOperand operand = Resolve(test.operand, arch, syscall);
    for (size_t i = 0; i < test.values.size(); ++i) {
      const uint64_t value = Resolve(test.values[i], arch, operand.width);
      const ast::Span& span = written.operands[i + 1].word.span;
      if (equality && (value & ~operand.mask) != 0) diags_.Report(span, Diag::kNeverEqual);
      if (value == 0 &&
          (test.comparison == Comparison::kLt || test.comparison == Comparison::kGe)) {
        diags_.Report(span, Diag::kNeverNegative);
      }
    }
  }

  std::span<const std::string_view> syscalls_;
  Diagnostics& diags_;
};

}  // namespace

std::optional<Condition> CheckCondition(const Expression& expression,
                                        std::span<const std::string_view> syscalls,
                                        Diagnostics& diags) {
  return ConditionChecker(syscalls, diags).Check(expression);
}

std::optional<Value> CheckConstant(const Expression& expression, Diagnostics& diags) {
  Value value;
  std::vector<Term> terms;
  return AddTerms(expression, value, terms, diags) ? std::optional(value) : std::nullopt;
}

}  // namespace cordon::check
