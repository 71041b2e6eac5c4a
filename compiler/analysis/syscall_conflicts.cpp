// Diagrams are built only for a syscall whose rules could clash or that has conditions, so a policy
// of plain lists costs one sort.
#include "compiler/analysis/syscall_conflicts.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/analysis/rule_diagram.h"
#include "support/error.h"
#include "support/text.h"

namespace cordon {
namespace {

using Id = Diagrams::Id;

RuleList Select(const RuleList& rules, llvm::function_ref<bool(const SyscallRule&)> wanted) {
  RuleList selected;
  std::ranges::copy_if(rules, std::back_inserter(selected), [&](auto* r) { return wanted(*r); });
  return selected;
}

auto Position(const Origin& origin) {
  return std::tie(origin.line, origin.column, origin.policy, origin.file);
}

std::string Errno(const SyscallRule& rule) {
  const std::optional<std::string_view> name = ErrnoName(rule.verdict.error);
  return name ? std::string(*name) : "errno " + std::to_string(rule.verdict.error);
}

// An input that lies in two of the sets.
std::optional<DataWords> Overlap(Diagrams& diagrams, const std::map<uint16_t, Id>& sets) {
  Id seen = Diagrams::kFalse;
  for (const auto& [error, set] : sets) {
    const Id both = diagrams.And(seen, set);
    if (diagrams.exhausted()) break;
    if (both != Diagrams::kFalse) return diagrams.Difference(both, Diagrams::kFalse);
    seen = diagrams.Or(seen, set);
  }
  return std::nullopt;
}

class ErrnoCheck {
 public:
  // `rules` are all those of one syscall.
  ErrnoCheck(const Policy& policy, Arch arch, const RuleList& rules)
      : policy_(policy), arch_(arch), rules_(rules) {}

  std::optional<SyscallFinding> Run(Diagrams& diagrams) const {
    std::map<uint32_t, std::map<uint16_t, RuleList>> denies;  // By policy, then by errno.
    for (const SyscallRule* rule : rules_) {
      if (rule->verdict.action != Action::kDeny) continue;
      denies[rule->origin.policy][rule->verdict.error].push_back(rule);
    }
    std::map<uint16_t, Id> unsettled;
    for (const auto& [index, by_errno] : denies) {
      std::map<uint16_t, Id> own;
      for (const auto& [error, list] : by_errno) own[error] = MatchDiagram(diagrams, arch_, list);
      if (const std::optional<DataWords> input = Overlap(diagrams, own)) {
        const uint32_t holder = index;
        return Report(*input, Select(Denying(*input), [&](const SyscallRule& rule) {
          return rule.origin.policy == holder;
        }));
      }
      if (denies.size() == 1) break;
      const Id settled = MatchDiagram(diagrams, arch_, Settling(*by_errno.begin()->second.front()));
      for (const auto& [error, set] : own) {
        unsettled[error] =
            diagrams.Or(unsettled[error], diagrams.If(settled, Diagrams::kFalse, set));
      }
    }
    const std::optional<DataWords> input = Overlap(diagrams, unsettled);
    if (!input) return std::nullopt;
    const RuleList matching = Denying(*input);
    return Report(*input, Select(matching, [&](const SyscallRule& rule) {
      return std::ranges::none_of(matching, [&](auto* other) { return Settles(*other, rule); });
    }));
  }

 private:
  // Whether the errno of `deny` is irrelevant where `other` matches.
  bool Settles(const SyscallRule& other, const SyscallRule& deny) const {
    return other.verdict.action > Action::kDeny ||
           (other.verdict.action == Action::kDeny && other.origin.policy != deny.origin.policy &&
            Overrides(policy_.lineage, other.origin, deny.origin));
  }

  RuleList Settling(const SyscallRule& deny) const {
    return Select(rules_, [&](const SyscallRule& other) { return Settles(other, deny); });
  }

  RuleList Denying(const DataWords& input) const {
    return Select(rules_, [&](const SyscallRule& rule) {
      return rule.verdict.action == Action::kDeny && Matches(rule, arch_, ToProbe(input).args);
    });
  }

  SyscallFinding Report(const DataWords& input, const RuleList& clashing) const {
    CORDON_CHECK(!clashing.empty(), "the evaluator agrees with the diagrams");
    const SyscallRule& first = *clashing.front();
    const RuleList others = Select(clashing, [&](const SyscallRule& rule) {
      return rule.verdict.error != first.verdict.error;
    });
    CORDON_CHECK(!others.empty(), "the evaluator agrees with the diagrams");
    const SyscallRule& second = *others.front();

    SyscallProbe probe = ToProbe(input);
    probe.audit_arch = AuditArch(arch_);
    probe.number = *SyscallNumber(arch_, first.syscall);
    const std::string call =
        first.condition || second.condition ? DescribeCall(arch_, probe) : Quoted(first.syscall);
    const char* fix = first.origin.policy == second.origin.policy
                          ? "give both one errno, or conditions that do not overlap"
                          : "settle it with a deny in the policy that extends both";
    return {SyscallFinding::Kind::kErrnoConflict, second.origin, first.origin,
            call + " is denied with " + Errno(second) + " here and with " + Errno(first) + " at " +
                Printable(first.origin.ToString()) + "; " + fix};
  }

  const Policy& policy_;
  Arch arch_;
  const RuleList& rules_;
};

class ConflictFinder {
 public:
  explicit ConflictFinder(const Policy& policy) : policy_(policy) {
    for (const SyscallRule& rule : policy.syscalls.rules) {
      if (rule.verdict.action == Action::kAllow) {
        allows_.push_back(&rule);
      } else {
        stricter_[rule.syscall].push_back(&rule);
      }
    }
  }

  std::vector<SyscallFinding> Run() {
    for (const auto& [syscall, rules] : stricter_) CheckErrnos(rules);
    std::ranges::sort(allows_, {},
                      [](auto* rule) { return std::pair(Position(rule->origin), rule); });
    for (auto first = allows_.begin(); first != allows_.end();) {
      const auto end = std::find_if(first, allows_.end(),
                                    [&](auto* rule) { return rule->origin != (*first)->origin; });
      CheckAllow({first, end});
      first = end;
    }
    std::ranges::sort(findings_, {}, [](const SyscallFinding& finding) {
      return std::tuple(Position(finding.origin),
                        Position(finding.other ? *finding.other : finding.origin),
                        std::string_view(finding.message));
    });
    // Two lists or groups may clash on many calls.
    const auto repeats = std::ranges::unique(findings_, [](const auto& a, const auto& b) {
      return a.kind == b.kind && a.origin == b.origin && a.other == b.other;
    });
    findings_.erase(repeats.begin(), repeats.end());
    return std::move(findings_);
  }

 private:
  void CheckErrnos(const RuleList& rules) {
    const RuleList denies =
        Select(rules, [](const SyscallRule& rule) { return rule.verdict.action == Action::kDeny; });
    const auto odd = std::ranges::find_if(
        denies, [&](auto* rule) { return rule->verdict.error != denies.front()->verdict.error; });
    if (odd == denies.end()) return;
    for (const Arch arch : kArchs) {
      if (!SyscallNumber(arch, (*odd)->syscall)) continue;
      std::optional<SyscallFinding> finding;
      if (!WithDiagrams(arch, rules, errno_budget_, [&](Diagrams& diagrams) {
            finding = ErrnoCheck(policy_, arch, rules).Run(diagrams);
          })) {
        finding = {SyscallFinding::Kind::kTooComplex, (*odd)->origin, denies.front()->origin,
                   "the denies of " + Quoted((*odd)->syscall) +
                       " are too complex to tell whether those with different errnos overlap; "
                       "give them one errno, or simpler conditions"};
      }
      if (finding) return findings_.push_back(std::move(*finding));
    }
  }

  // Whether `allow` may win on `arch`. If it is defeated, `winner` gets one of the rules that do
  // it.
  bool MayWin(const SyscallRule& allow, Arch arch, const SyscallRule*& winner) {
    RuleList rivals;
    if (const auto found = stricter_.find(allow.syscall); found != stricter_.end()) {
      // This scan counts against the budget, or many allows against many denies would be quadratic.
      if (allow_budget_.left < found->second.size()) return true;
      allow_budget_.left -= found->second.size();
      rivals = Select(found->second, [&](const SyscallRule& rule) {
        return rule.origin.policy == allow.origin.policy ||
               !Overrides(policy_.lineage, rule.origin, allow.origin);
      });
    }
    if (rivals.empty() && !allow.condition) return true;

    RuleList mentioned = rivals;
    mentioned.push_back(&allow);
    bool wins = true;
    const auto decide = [&](Diagrams& diagrams) {
      const Id matched = MatchDiagram(diagrams, arch, allow);
      const Id beaten = MatchDiagram(diagrams, arch, rivals);
      wins = diagrams.If(beaten, Diagrams::kFalse, matched) != Diagrams::kFalse;
      if (wins || matched == Diagrams::kFalse || diagrams.exhausted()) return;
      const SyscallProbe probe = ToProbe(diagrams.Difference(matched, Diagrams::kFalse));
      winner =
          *std::ranges::find_if(rivals, [&](auto* r) { return Matches(*r, arch, probe.args); });
    };
    return !WithDiagrams(arch, mentioned, allow_budget_, decide) || wins;
  }

  void CheckAllow(std::span<const SyscallRule* const> statement) {
    const SyscallRule* winner = nullptr;
    bool exists = false;
    for (const SyscallRule* allow : statement) {
      for (const Arch arch : kArchs) {
        if (!SyscallNumber(arch, allow->syscall)) continue;
        if (MayWin(*allow, arch, winner)) return;
        exists = true;
      }
    }
    if (!exists) return;
    SyscallFinding finding{SyscallFinding::Kind::kAllowNeverWins, statement.front()->origin};
    finding.message = "this allow can never win: ";
    if (winner == nullptr) {
      finding.message += "no arguments satisfy its condition";
    } else {
      finding.other = winner->origin;
      finding.message += "every call that it matches also matches a stricter rule, such as the " +
                         Quoted(ActionName(winner->verdict.action)) + " at " +
                         Printable(winner->origin.ToString());
    }
    findings_.push_back(std::move(finding));
  }

  const Policy& policy_;
  RuleList allows_;
  std::map<std::string_view, RuleList> stricter_;
  StepBudget errno_budget_{2'000'000};
  StepBudget allow_budget_{500'000};  // Only a warning is lost when this runs out.
  std::vector<SyscallFinding> findings_;
};

}  // namespace

std::vector<SyscallFinding> FindSyscallConflicts(const Policy& policy) {
  return ConflictFinder(policy).Run();
}

}  // namespace cordon
