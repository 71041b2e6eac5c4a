#include "compiler/analysis/prove.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/filter_diagram.h"
#include "support/text.h"

namespace cordon {
namespace {

using Id = Diagrams::Id;

// All that the spec says about one class of inputs.
struct Claim {
  InputClass inputs;
  Verdict fallback;
  RuleList rules;  // The winners first.
  RuleList guards;
};

std::vector<Claim> Claims(const FilterSpec& spec) {
  const InputClass::Bounds native{AuditArch(spec.arch), AuditArch(spec.arch)};
  const uint32_t last = LastSyscallNumber(spec.arch);
  std::vector<Claim> claims;
  claims.reserve(last + 5);
  for (uint32_t number = 0; number <= last; ++number) {
    claims.push_back({{native, {number, number}}, DefaultVerdict(spec.rules, spec.arch, number)});
  }
  const auto file = [&](const std::vector<SyscallRule>& rules, RuleList Claim::* list) {
    for (const SyscallRule& rule : rules) {
      const std::optional<uint32_t> number = SyscallNumber(spec.arch, rule.syscall);
      if (number) (claims[*number].*list).push_back(&rule);
    }
  };
  file(spec.rules.rules, &Claim::rules);
  file(spec.guards, &Claim::guards);
  for (Claim& claim : claims) {
    // Of two equal rules, the evaluator keeps the earlier.
    std::ranges::sort(claim.rules,
                      [](auto* a, auto* b) { return a < b ? !Beats(*b, *a) : Beats(*a, *b); });
  }

  const bool has_x32 = spec.arch == Arch::kX86_64;
  claims.push_back({{native, {last + 1, has_x32 ? kFirstX32Number - 1 : ~0U}},
                    DefaultVerdict(spec.rules, spec.arch, last + 1)});
  if (has_x32) claims.push_back({{native, {kFirstX32Number, ~0U}}, {Action::kKill}});
  claims.push_back({{{0, native.min - 1}, {0, ~0U}}, {Action::kKill}});
  claims.push_back({{{native.max + 1, ~0U}, {0, ~0U}}, {Action::kKill}});
  return claims;
}

// Where some rule of a list matches, and the result of the first matching rule there.
struct Match {
  Id any;
  Id result;
};

Match FirstMatch(Diagrams& diagrams, Arch arch, std::span<const SyscallRule* const> rules,
                 llvm::function_ref<Id(const Verdict&)> yield) {
  if (rules.empty() || diagrams.exhausted()) return {Diagrams::kFalse, Diagrams::kFalse};
  const Id result = yield(rules.front()->verdict);
  if (std::ranges::all_of(rules, [&](auto* rule) { return yield(rule->verdict) == result; })) {
    return {MatchDiagram(diagrams, arch, rules), result};
  }
  const Match early = FirstMatch(diagrams, arch, rules.first(rules.size() / 2), yield);
  if (early.any == Diagrams::kTrue) return early;
  const Match late = FirstMatch(diagrams, arch, rules.subspan(rules.size() / 2), yield);
  return {diagrams.Or(early.any, late.any), diagrams.If(early.any, early.result, late.result)};
}

Id Within(Diagrams& diagrams, unsigned word, InputClass::Bounds bounds) {
  const Id high_enough = diagrams.Compare({word, ~0U}, Comparison::kGe, bounds.min);
  return diagrams.And(high_enough, diagrams.Compare({word, ~0U}, Comparison::kLe, bounds.max));
}

class Prover {
 public:
  Prover(const BpfProgram& program, const FilterSpec& spec, StepBudget budget)
      : program_(program), spec_(spec), budget_(budget) {}

  llvm::Expected<std::optional<Counterexample>> Check(const Claim& claim) {
    const FilterReader reader(program_, claim.inputs);
    const std::optional<uint32_t> constant = ConstantReturn(claim);
    if (constant && constant == reader.Constant()) return std::nullopt;

    // A statement about a group of calls need not be proved again for each of them.
    if (const std::optional<FilterReader::State> entry = reader.ArgumentEntry()) {
      if (!seen_.emplace(*entry, Fingerprint(claim)).second) return std::nullopt;
    }

    RuleList mentioned = claim.rules;
    mentioned.insert(mentioned.end(), claim.guards.begin(), claim.guards.end());
    std::optional<Counterexample> found;
    std::optional<Id> returned;
    const bool finished = WithDiagrams(spec_.arch, mentioned, budget_, [&](Diagrams& diagrams) {
      const Id expected = Expected(diagrams, claim);
      returned = reader.Read(diagrams);
      if (returned) found = Compare(diagrams, claim.inputs, expected, *returned);
    });
    if (finished && returned) return found;
    return TooComplex(mentioned);
  }

 private:
  std::optional<uint32_t> ConstantReturn(const Claim& claim) const {
    if (!claim.guards.empty()) return std::nullopt;
    if (claim.rules.empty()) return ReturnValue(claim.fallback, spec_.mode);
    if (claim.rules.front()->condition) return std::nullopt;
    return ReturnValue(claim.rules.front()->verdict, spec_.mode);
  }

  Id Expected(Diagrams& diagrams, const Claim& claim) const {
    const auto plain = [&](const Verdict& verdict) {
      return diagrams.Leaf(ReturnValue(verdict, spec_.mode));
    };
    const Match guard = FirstMatch(diagrams, spec_.arch, claim.guards, plain);
    const auto guarded = [&](const Verdict& verdict) {
      if (!LetsRun(verdict.action)) return plain(verdict);
      return diagrams.If(guard.any, guard.result, plain(verdict));
    };
    const Match rule = FirstMatch(diagrams, spec_.arch, claim.rules, guarded);
    return diagrams.If(rule.any, rule.result, guarded(claim.fallback));
  }

  static std::optional<Counterexample> Compare(Diagrams& diagrams, const InputClass& inputs,
                                               Id expected, Id returned) {
    if (returned == expected) return std::nullopt;
    const Id arch = Within(diagrams, kArchWord, inputs.arch);
    const Id inside = diagrams.And(arch, Within(diagrams, kNumberWord, inputs.number));
    const Id relevant = diagrams.If(inside, returned, expected);
    if (relevant == expected || diagrams.exhausted()) return std::nullopt;
    const DataWords input = diagrams.Difference(relevant, expected);
    return Counterexample{input, diagrams.Evaluate(expected, input),
                          diagrams.Evaluate(returned, input)};
  }

  // Claims with equal fingerprints expect the same function of the arguments: they share their
  // conditions, and each operand in those has the same place and width.
  std::vector<uint64_t> Fingerprint(const Claim& claim) const {
    std::vector<uint64_t> print{claim.rules.size()};
    const auto add_verdict = [&](const Verdict& verdict) {
      print.push_back(uint64_t{ReturnValue(verdict, spec_.mode)} * 2 + LetsRun(verdict.action));
    };
    add_verdict(claim.fallback);
    for (const RuleList* list : {&claim.rules, &claim.guards}) {
      for (const SyscallRule* rule : *list) {
        add_verdict(rule->verdict);
        print.push_back(reinterpret_cast<uintptr_t>(rule->condition.get()));
        if (rule->condition) AddOperands(*rule->condition, rule->syscall, print);
      }
    }
    return print;
  }

  void AddOperands(const Condition& condition, std::string_view syscall,
                   std::vector<uint64_t>& print) const {
    if (condition.kind == Condition::Kind::kTest) {
      const ResolvedOperand operand = Resolve(condition.operand, spec_.arch, syscall);
      print.push_back(operand.index << 8 | static_cast<unsigned>(operand.width));
    }
    for (const Condition& child : condition.children) AddOperands(child, syscall, print);
  }

  static llvm::Error TooComplex(const RuleList& rules) {
    const auto rule = std::ranges::find_if(rules, [](auto* r) { return r->condition != nullptr; });
    if (rule == rules.end()) return MakeError("the filter is too complex to prove");
    return MakeError(
        "the conditions on " + Quoted((*rule)->syscall) + " (" +
        Printable((*rule)->origin.ToString()) +
        ") are too complex to prove; use fewer masks, or tie fewer arguments together");
  }

  const BpfProgram& program_;
  const FilterSpec& spec_;
  StepBudget budget_;
  std::set<std::pair<FilterReader::State, std::vector<uint64_t>>> seen_;
};

}  // namespace

llvm::Expected<std::optional<Counterexample>> FindCounterexample(const BpfProgram& program,
                                                                 const FilterSpec& spec,
                                                                 StepBudget budget) {
  CORDON_TRY(CheckReadable(program));
  Prover prover(program, spec, budget);
  for (const Claim& claim : Claims(spec)) {
    CORDON_ASSIGN(const std::optional<Counterexample> found, prover.Check(claim));
    if (found) return found;
  }
  return std::nullopt;
}

llvm::Error ProveFilter(const BpfProgram& program, const FilterSpec& spec) {
  CORDON_ASSIGN(const std::optional<Counterexample> found, FindCounterexample(program, spec));
  if (!found) return llvm::Error::success();
  const SyscallProbe probe = ToProbe(found->input);
  const SyscallRule* rule = Decide(spec, probe).rule;
  return MakeError("the filter fails its proof: for " + DescribeCall(spec.arch, probe) +
                   " it returns " + DescribeReturn(found->returned) + ", but the policy says " +
                   DescribeReturn(found->expected) +
                   (rule != nullptr ? " (" + Printable(rule->origin.ToString()) + ")" : ""));
}

std::string DescribeReturn(uint32_t value) {
  switch (value) {
    case SECCOMP_RET_ALLOW:
      return "allow";
    case SECCOMP_RET_LOG:
      return "log";
    case SECCOMP_RET_TRACE:
      return "trace";
    case SECCOMP_RET_USER_NOTIF:
      return "notify";
    case SECCOMP_RET_TRAP:
      return "trap";
    case SECCOMP_RET_KILL_THREAD:
      return "kill-thread";
    case SECCOMP_RET_KILL_PROCESS:
      return "kill";
    default:
      break;
  }
  if ((value & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO) {
    return "0x" + llvm::utohexstr(value, /*LowerCase=*/true);
  }
  const uint16_t error = value & SECCOMP_RET_DATA;
  const std::optional<std::string_view> name = ErrnoName(error);
  return "errno " + (name ? std::string(*name) : std::to_string(error));
}

}  // namespace cordon
