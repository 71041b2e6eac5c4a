// For each syscall, each policy splits the arguments into regions of one verdict. Two regions with
// different verdicts that overlap are a difference, and each rule involved gets an example.
#include <algorithm>
#include <map>
#include <set>

#include "compiler/analysis/compare_sections.h"

namespace cordon::compare {
namespace {

using Id = Diagrams::Id;

constexpr size_t kSteps = 40'000'000;

// Ranks a verdict by how much it allows or leaves unreported. All reported refusals rank the same.
int Width(const Verdict& verdict) {
  if (verdict.action < Action::kDeny) return 5 - static_cast<int>(verdict.action);
  return verdict.action == Action::kDeny && verdict.quiet ? 1 : 0;
}

bool SameVerdict(const Verdict& a, const Verdict& b) {
  return a.action == b.action &&
         (a.action != Action::kDeny || (a.error == b.error && a.quiet == b.quiet));
}

bool SameValue(const Value& a, const Value& b) {
  return a.number == b.number && a.names == b.names;
}

bool SameCondition(const Condition& a, const Condition& b) {
  const Operand& x = a.operand;
  const Operand& y = b.operand;
  return a.kind == b.kind && a.comparison == b.comparison && x.name == y.name &&
         x.index == y.index && x.width == y.width && x.mask.has_value() == y.mask.has_value() &&
         (!x.mask || SameValue(*x.mask, *y.mask)) &&
         std::ranges::equal(a.values, b.values, SameValue) &&
         std::ranges::equal(a.children, b.children, SameCondition);
}

bool SameRule(const SyscallRule* a, const SyscallRule* b) {
  return SameVerdict(a->verdict, b->verdict) &&
         (a->condition == b->condition ||
          (a->condition && b->condition && SameCondition(*a->condition, *b->condition)));
}

// One policy's rules for one syscall on one architecture.
struct Call {
  const RuleList& rules;  // In order of precedence, winners first.
  Setting<Verdict> fallback;

  bool IsPlain() const { return rules.empty() || !rules.front()->condition; }
  Setting<Verdict> PlainVerdict() const {
    return rules.empty() ? fallback
                         : Setting<Verdict>{rules.front()->verdict, rules.front()->origin};
  }
};

struct Region {
  Verdict verdict;
  std::span<const SyscallRule* const> rules;  // Empty for the default.
  Id arguments;
};

std::vector<Region> Regions(Diagrams& diagrams, Arch arch, const Call& call) {
  std::vector<Region> regions;
  Id taken = Diagrams::kFalse;
  for (std::span<const SyscallRule* const> rest = call.rules; !rest.empty();) {
    const Verdict& verdict = rest.front()->verdict;
    const auto end = std::ranges::find_if(
        rest, [&](const SyscallRule* rule) { return !SameVerdict(rule->verdict, verdict); });
    const std::span<const SyscallRule* const> alike(rest.begin(), end);
    rest = rest.subspan(alike.size());
    const Id matched = MatchDiagram(diagrams, arch, alike);
    regions.push_back({verdict, alike, diagrams.If(taken, Diagrams::kFalse, matched)});
    taken = diagrams.Or(taken, matched);
  }
  regions.push_back({call.fallback.value, {}, diagrams.Not(taken)});
  return regions;
}

struct Example {
  std::array<uint64_t, 6> args{};
  Setting<Verdict> before;
  Setting<Verdict> after;
};

// Finds the rule of a region that matches an input. It resumes from its last match, because the two
// policies' rules are usually in the same order.
class RuleFinder {
 public:
  RuleFinder(Diagrams& diagrams, Arch arch, const Region& region, const Origin& fallback)
      : diagrams_(diagrams), region_(region), fallback_(fallback) {
    for (const SyscallRule* rule : region.rules) {
      matches_.push_back(MatchDiagram(diagrams, arch, *rule));
    }
  }

  const std::vector<Id>& matches() const { return matches_; }

  Setting<Verdict> At(size_t index) const {
    return {region_.verdict, region_.rules[index]->origin};
  }

  Setting<Verdict> Find(const DataWords& input) {
    for (size_t left = matches_.size(); left > 0; --left, next_ = (next_ + 1) % matches_.size()) {
      if (diagrams_.Evaluate(matches_[next_], input) == Diagrams::kTrue) return At(next_);
    }
    return {region_.verdict, fallback_};
  }

 private:
  Diagrams& diagrams_;
  const Region& region_;
  const Origin& fallback_;
  std::vector<Id> matches_;
  size_t next_ = 0;
};

void AddExamples(Diagrams& diagrams, Id both, RuleFinder before, RuleFinder after,
                 std::vector<Example>& examples) {
  const auto add = [&](Id set, const auto& decide) {
    if (set == Diagrams::kFalse || diagrams.exhausted()) return;
    const DataWords input = diagrams.Difference(set, Diagrams::kFalse);
    Example& example = examples.emplace_back(Example{ToProbe(input).args});
    std::tie(example.before, example.after) = decide(input);
  };
  for (size_t i = 0; i < after.matches().size(); ++i) {
    add(diagrams.And(after.matches()[i], both),
        [&](const DataWords& input) { return std::pair(before.Find(input), after.At(i)); });
  }
  for (size_t i = 0; i < before.matches().size(); ++i) {
    add(diagrams.And(before.matches()[i], both),
        [&](const DataWords& input) { return std::pair(before.At(i), after.Find(input)); });
  }
  if (!before.matches().empty() || !after.matches().empty()) return;
  add(both,
      [&](const DataWords& input) { return std::pair(before.Find(input), after.Find(input)); });
}

class SyscallComparison {
 public:
  SyscallComparison(const SyscallRules& before, const SyscallRules& after, Purpose purpose,
                    Differences& into)
      : before_(before), after_(after), purpose_(purpose), into_(into) {}

  void Run() {
    std::map<std::string_view, std::array<RuleList, 2>> by_name;
    for (const SyscallRule& rule : before_.rules) by_name[rule.syscall][0].push_back(&rule);
    for (const SyscallRule& rule : after_.rules) by_name[rule.syscall][1].push_back(&rule);
    const bool same_default = SameVerdict(before_.fallback.value, after_.fallback.value);
    if (!same_default) {
      for (const std::string_view name : SyscallNames()) by_name[name];
    }
    for (auto& [name, lists] : by_name) {
      for (RuleList& list : lists) {
        std::ranges::sort(list, [](const SyscallRule* a, const SyscallRule* b) {
          if (Beats(*a, *b) || Beats(*b, *a)) return Beats(*a, *b);
          return std::tuple(a->condition != nullptr, a->verdict.error, a) <
                 std::tuple(b->condition != nullptr, b->verdict.error, b);
        });
      }
      if (same_default && std::ranges::equal(lists[0], lists[1], SameRule)) continue;
      for (const Arch arch : kArchs) {
        if (const auto number = SyscallNumber(arch, name)) CompareCall(arch, *number, lists);
      }
    }
    CompareCall(kArchs.front(), LastSyscallNumber(kArchs.front()) + 1, {});
  }

 private:
  bool Matters(const Verdict& before, const Verdict& after) const {
    return purpose_ == Purpose::kCeiling ? Width(after) > Width(before)
                                         : !SameVerdict(before, after);
  }

  void CompareCall(Arch arch, uint32_t number, const std::array<RuleList, 2>& lists) {
    const Call before{lists[0], {DefaultVerdict(before_, arch, number), before_.fallback.origin}};
    const Call after{lists[1], {DefaultVerdict(after_, arch, number), after_.fallback.origin}};
    if (before.IsPlain() && after.IsPlain()) {
      return Report(arch, number, {{}, before.PlainVerdict(), after.PlainVerdict()});
    }
    if (before.IsPlain() && !Matters(before.PlainVerdict().value, {Action::kAllow}) &&
        purpose_ == Purpose::kCeiling) {
      return;
    }
    RuleList all = lists[1];
    all.insert(all.end(), lists[0].begin(), lists[0].end());
    std::vector<Example> examples;
    const auto work = [&](Diagrams& diagrams) {
      examples.clear();
      const std::vector<Region> new_regions = Regions(diagrams, arch, after);
      for (const Region& was : Regions(diagrams, arch, before)) {
        for (const Region& now : new_regions) {
          if (!Matters(was.verdict, now.verdict)) continue;
          const Id both = diagrams.And(was.arguments, now.arguments);
          if (both == Diagrams::kFalse || diagrams.exhausted()) continue;
          AddExamples(diagrams, both, {diagrams, arch, was, before.fallback.origin},
                      {diagrams, arch, now, after.fallback.origin}, examples);
        }
      }
    };
    if (WithDiagrams(arch, all, budget_, work)) {
      for (const Example& example : examples) Report(arch, number, example);
    } else if (undecided_.insert(all.front()->syscall).second) {
      into_.push_back(Undecided("syscalls", "syscall " + all.front()->syscall,
                                before.PlainVerdict().origin, after.PlainVerdict().origin));
    }
  }

  void Report(Arch arch, uint32_t number, const Example& example) {
    const auto& [args, before, after] = example;
    if (!Matters(before.value, after.value)) return;
    const std::string name(SyscallName(arch, number).value_or("calls newer than this version"));
    // C libraries try clone3 routinely, so a ceiling need not require that it is reported.
    if (purpose_ == Purpose::kCeiling && name == "clone3" && Width(after.value) == 1) return;
    const Difference::Side was{VerdictText(before.value), before.origin};
    const Difference::Side now{VerdictText(after.value), after.origin};
    const auto [group, added] = groups_.try_emplace(
        {KeyOf(was.origin), KeyOf(now.origin), was.verdict, now.verdict}, Group{into_.size()});
    const bool is_new_name = group->second.names.insert(name).second;
    if (!added) {
      if (is_new_name) into_[group->second.index].also.push_back(name);
      return;
    }
    const int change = Width(after.value) - Width(before.value);
    const Effect unless_alike = change > 0 ? Effect::kWider : Effect::kNarrower;
    const std::string call = DescribeCall(arch, {AuditArch(arch), number, args});
    into_.push_back({change == 0 ? Effect::kChanged : unless_alike, "syscalls",
                     call.starts_with("syscall ") ? call : "syscall " + call, was, now});
    if (arch != kArchs.front()) into_.back().note = "on " + std::string(ArchName(arch));
  }

  struct Group {
    size_t index;
    std::set<std::string> names;
  };

  const SyscallRules& before_;
  const SyscallRules& after_;
  Purpose purpose_;
  Differences& into_;
  StepBudget budget_{kSteps};
  std::map<std::tuple<OriginKey, OriginKey, std::string, std::string>, Group> groups_;
  std::set<std::string> undecided_;
};

}  // namespace

void CompareSyscalls(const SyscallRules& before, const SyscallRules& after, Purpose purpose,
                     Differences& into) {
  SyscallComparison(before, after, purpose, into).Run();
}

}  // namespace cordon::compare
