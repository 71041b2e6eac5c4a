#include "compiler/bpf/call_table.h"

#include <algorithm>

#include <llvm/ADT/SmallVector.h>

namespace cordon {
namespace {

using Kind = Formulas::Kind;

struct CallRules {
  llvm::SmallVector<const SyscallRule*, 2> rules;
  llvm::SmallVector<const SyscallRule*, 1> guards;
};

// Joins neighbours that have one value, and drops what can never be reached.
Clauses Tidy(Formulas& formulas, const Clauses& raw) {
  Clauses tidy;
  for (auto next = raw.begin(); tidy.empty() || tidy.back().when != Formulas::kTrue;) {
    const uint32_t value = next->value;
    std::vector<Formulas::Id> parts;
    for (; next != raw.end() && (next->value == value || next->when == Formulas::kFalse); ++next) {
      parts.push_back(next->when);
    }
    const Formulas::Id when = formulas.Join(Kind::kAny, parts);
    if (when != Formulas::kFalse) tidy.push_back({when, value});
  }
  return tidy;
}

// Every verdict that stops a call beats every one that lets it run, so the guards go between them.
Clauses ClausesOf(Formulas& formulas, CallRules& call, const Verdict& fallback, FilterMode mode) {
  std::ranges::sort(call.rules,
                    [](auto* a, auto* b) { return Beats(*a, *b) || (!Beats(*b, *a) && a < b); });
  if (call.guards.empty() && (call.rules.empty() || !call.rules.front()->condition)) {
    const Verdict& verdict = call.rules.empty() ? fallback : call.rules.front()->verdict;
    return {{Formulas::kTrue, ReturnValue(verdict, mode)}};
  }

  Clauses stopping;
  Clauses running;
  std::vector<Formulas::Id> runs{LetsRun(fallback.action) ? Formulas::kTrue : Formulas::kFalse};
  for (const SyscallRule* rule : call.rules) {
    const Clause clause{formulas.Of(*rule), ReturnValue(rule->verdict, mode)};
    if (LetsRun(rule->verdict.action)) {
      running.push_back(clause);
      runs.push_back(clause.when);
    } else {
      stopping.push_back(clause);
    }
  }

  Clauses raw = std::move(stopping);
  for (const SyscallRule* guard : call.guards) {
    raw.push_back(
        {formulas.Join(Kind::kAll, {formulas.Of(*guard), formulas.Join(Kind::kAny, runs)}),
         ReturnValue(guard->verdict, mode)});
  }
  raw.insert(raw.end(), running.begin(), running.end());
  raw.push_back({Formulas::kTrue, ReturnValue(fallback, mode)});
  return Tidy(formulas, raw);
}

}  // namespace

CallTable::CallTable(const FilterSpec& spec)
    : formulas(spec.arch),
      newer(ReturnValue(DefaultVerdict(spec.rules, spec.arch, LastSyscallNumber(spec.arch) + 1),
                        spec.mode)),
      foreign(ReturnValue({Action::kKill}, spec.mode)) {
  std::vector<CallRules> filed(LastSyscallNumber(spec.arch) + 1);
  for (const SyscallRule& rule : spec.rules.rules) {
    if (const auto number = SyscallNumber(spec.arch, rule.syscall)) {
      filed[*number].rules.push_back(&rule);
    }
  }
  for (const SyscallRule& guard : spec.guards) {
    if (const auto number = SyscallNumber(spec.arch, guard.syscall)) {
      filed[*number].guards.push_back(&guard);
    }
  }
  calls.reserve(filed.size());
  for (CallRules& call : filed) {
    const Verdict fallback = DefaultVerdict(spec.rules, spec.arch, calls.size());
    calls.push_back(ClausesOf(formulas, call, fallback, spec.mode));
  }
}

}  // namespace cordon
