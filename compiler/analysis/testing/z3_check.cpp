// The program and the policy both become terms over bit vectors. Unlike the prover, this splits the
// inputs into no classes, runs the program forwards, and compares arguments whole.
#include "compiler/analysis/testing/z3_check.h"

#include <linux/filter.h>

#include <ranges>

#include <z3.h>

#include "support/error.h"

namespace cordon::testing {
namespace {

class Encoding {
 public:
  Encoding() {
    Z3_config config = Z3_mk_config();
    z3_ = Z3_mk_context(config);
    Z3_del_config(config);
    for (size_t i = 0; i < words_.size(); ++i) {
      words_[i] = Z3_mk_const(z3_, Z3_mk_int_symbol(z3_, i), Z3_mk_bv_sort(z3_, 32));
    }
  }
  Encoding(const Encoding&) = delete;
  Encoding& operator=(const Encoding&) = delete;
  ~Encoding() { Z3_del_context(z3_); }

  bool AlwaysEqual(Z3_ast a, Z3_ast b) {
    Z3_solver solver = Z3_mk_solver_for_logic(z3_, Z3_mk_string_symbol(z3_, "QF_BV"));
    Z3_solver_inc_ref(z3_, solver);
    Z3_solver_assert(z3_, solver, Not(Z3_mk_eq(z3_, a, b)));
    const Z3_lbool answer = Z3_solver_check(z3_, solver);
    Z3_solver_dec_ref(z3_, solver);
    CORDON_CHECK(answer != Z3_L_UNDEF, "Z3 decides bit vectors");
    return answer == Z3_L_FALSE;
  }

  Z3_ast Returned(const BpfProgram& program) {
    std::vector<Z3_ast> reached(program.size());
    std::vector<Z3_ast> held(program.size());
    const auto flow = [&](size_t to, Z3_ast when, Z3_ast value) {
      if (held[to] != value) held[to] = held[to] == nullptr ? value : If(when, value, held[to]);
      reached[to] = reached[to] == nullptr ? when : Or(reached[to], when);
    };
    flow(0, Z3_mk_true(z3_), Number(0));
    Z3_ast result = Number(0);
    for (size_t pc = 0; pc < program.size(); ++pc) {
      if (reached[pc] == nullptr) continue;
      const auto [code, jt, jf, k] = program[pc];
      if (BPF_CLASS(code) == BPF_RET) {
        result = If(reached[pc], Number(k), result);
      } else if (BPF_CLASS(code) == BPF_LD) {
        flow(pc + 1, reached[pc], words_[k / 4]);
      } else if (BPF_CLASS(code) == BPF_ALU) {
        flow(pc + 1, reached[pc], Z3_mk_bvand(z3_, held[pc], Number(k)));
      } else if (BPF_OP(code) == BPF_JA) {
        flow(pc + 1 + k, reached[pc], held[pc]);
      } else {
        Z3_ast taken = Taken(BPF_OP(code), held[pc], Number(k));
        flow(pc + 1 + jt, And(reached[pc], taken), held[pc]);
        flow(pc + 1 + jf, And(reached[pc], Not(taken)), held[pc]);
      }
    }
    return result;
  }

  Z3_ast Expected(const FilterSpec& spec) {
    const auto value = [&](const Verdict& verdict) {
      return Number(ReturnValue(verdict, spec.mode));
    };
    const Verdict& fallback = spec.rules.fallback.value;
    Z3_ast result = value(fallback);
    if (fallback.action == Action::kDeny) {
      Z3_ast newer = Z3_mk_bvugt(z3_, words_[0], Number(LastSyscallNumber(spec.arch)));
      result = If(Or(newer, IsCall(spec.arch, "clone3")),
                  value({Action::kDeny, ENOSYS, fallback.quiet}), result);
    }

    // A rule decides where it matches, unless an earlier rule that it does not beat also matches.
    Z3_ast runs = Truth(LetsRun(fallback.action));
    const std::vector<SyscallRule>& rules = spec.rules.rules;
    for (size_t i = 0; i < rules.size(); ++i) {
      Z3_ast wins = Matched(rules[i], spec.arch);
      for (const SyscallRule& earlier : std::span(rules).first(i)) {
        if (earlier.syscall != rules[i].syscall || Beats(rules[i], earlier)) continue;
        wins = And(wins, Not(Matched(earlier, spec.arch)));
      }
      result = If(wins, value(rules[i].verdict), result);
      runs = If(wins, Truth(LetsRun(rules[i].verdict.action)), runs);
    }
    for (const SyscallRule& guard : spec.guards | std::views::reverse) {
      result = If(And(runs, Matched(guard, spec.arch)), value(guard.verdict), result);
    }

    Z3_ast native = Z3_mk_eq(z3_, words_[1], Number(AuditArch(spec.arch)));
    if (spec.arch == Arch::kX86_64) {
      native = And(native, Z3_mk_bvult(z3_, words_[0], Number(kFirstX32Number)));
    }
    return If(native, result, value({Action::kKill}));
  }

 private:
  Z3_ast Number(uint64_t value, unsigned bits = 32) {
    return Z3_mk_unsigned_int64(z3_, value, Z3_mk_bv_sort(z3_, bits));
  }
  Z3_ast Truth(bool value) { return value ? Z3_mk_true(z3_) : Z3_mk_false(z3_); }
  Z3_ast If(Z3_ast when, Z3_ast a, Z3_ast b) { return Z3_mk_ite(z3_, when, a, b); }
  Z3_ast Not(Z3_ast a) { return Z3_mk_not(z3_, a); }
  Z3_ast And(Z3_ast a, Z3_ast b) { return Z3_mk_and(z3_, 2, std::array{a, b}.data()); }
  Z3_ast Or(Z3_ast a, Z3_ast b) { return Z3_mk_or(z3_, 2, std::array{a, b}.data()); }

  Z3_ast Taken(unsigned op, Z3_ast held, Z3_ast k) {
    if (op == BPF_JEQ) return Z3_mk_eq(z3_, held, k);
    if (op == BPF_JGT) return Z3_mk_bvugt(z3_, held, k);
    if (op == BPF_JGE) return Z3_mk_bvuge(z3_, held, k);
    return Not(Z3_mk_eq(z3_, Z3_mk_bvand(z3_, held, k), Number(0)));
  }

  Z3_ast IsCall(Arch arch, std::string_view syscall) {
    const std::optional<uint32_t> number = SyscallNumber(arch, syscall);
    return number ? Z3_mk_eq(z3_, words_[0], Number(*number)) : Truth(false);
  }

  Z3_ast Matched(const SyscallRule& rule, Arch arch) {
    Z3_ast call = IsCall(arch, rule.syscall);
    return rule.condition ? And(call, Holds(*rule.condition, arch, rule.syscall)) : call;
  }

  Z3_ast Holds(const Condition& condition, Arch arch, std::string_view syscall) {
    const bool all = condition.kind == Condition::Kind::kAnd;
    Z3_ast result = Truth(all);
    for (const Condition& child : condition.children) {
      Z3_ast part = Holds(child, arch, syscall);
      result = all ? And(result, part) : Or(result, part);
    }
    if (condition.kind == Condition::Kind::kNot) return Not(result);
    if (condition.kind != Condition::Kind::kTest) return result;

    // In the order of Comparison.
    constexpr std::array kComparisons = {Z3_mk_eq,    Z3_mk_eq,    Z3_mk_bvult, Z3_mk_bvule,
                                         Z3_mk_bvugt, Z3_mk_bvuge, Z3_mk_eq};
    const auto [index, width, mask] = Resolve(condition.operand, arch, syscall);
    Z3_ast whole = Z3_mk_concat(z3_, words_[5 + 2 * index], words_[4 + 2 * index]);
    for (const Value& value : condition.values) {
      result = Or(result, kComparisons[static_cast<size_t>(condition.comparison)](
                              z3_, Z3_mk_bvand(z3_, whole, Number(mask, 64)),
                              Number(Resolve(value, arch, width), 64)));
    }
    return condition.comparison == Comparison::kNe ? Not(result) : result;
  }

  Z3_context z3_;
  std::array<Z3_ast, 16> words_{};
};

}  // namespace

bool Z3FindsEqual(const BpfProgram& program, const FilterSpec& spec) {
  Encoding encoding;
  return encoding.AlwaysEqual(encoding.Returned(program), encoding.Expected(spec));
}

}  // namespace cordon::testing
