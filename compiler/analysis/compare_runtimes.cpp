// `vm`, `minimum` and `python`, and what their levels do to other rules.
#include <algorithm>
#include <set>

#include "compiler/analysis/compare_sections.h"
#include "compiler/analysis/python_index.h"
#include "compiler/policy/level_rules.h"
#include "compiler/policy/runtime_evaluate.h"
#include "support/quantity.h"

namespace cordon::compare {
namespace {

using Side = Difference::Side;

Effect EffectOf(bool wider) { return wider ? Effect::kWider : Effect::kNarrower; }

// A different file may confine the workload less well, or show it other files.
void ComparePinned(const char* what, const std::optional<Setting<PinnedFile>>& was,
                   const std::optional<Setting<PinnedFile>>& now, Differences& into) {
  const auto describe = [](const std::optional<Setting<PinnedFile>>& file) {
    if (!file) return Side{"the prepared one"};
    return Side{
        StringText(file->value.path.ToString()) + " digest " + StringText(file->value.digest),
        file->origin};
  };
  if (describe(was).verdict == describe(now).verdict) return;
  const bool same_bytes = was && now && was->value.digest == now->value.digest;
  into.push_back(
      {same_bytes ? Effect::kChanged : Effect::kWider, "vm", what, describe(was), describe(now)});
}

void CompareVm(const VmSettings& before, const VmSettings& after, Purpose purpose,
               Differences& into) {
  ComparePinned("the guest's kernel", before.kernel, after.kernel, into);
  ComparePinned("the guest's initrd", before.initrd, after.initrd, into);
  ComparePinned("the guest's image", before.image, after.image, into);
  const auto size = [&](const char* what, std::optional<Setting<uint64_t>> VmSettings::* field) {
    const auto& was = before.*field;
    const auto& now = after.*field;
    const bool has_default = field != &VmSettings::bandwidth;
    const auto describe = [&](const std::optional<Setting<uint64_t>>& value) {
      if (!value) return Side{has_default ? "not set" : "unbounded"};
      return Side{
          field == &VmSettings::cpus ? std::to_string(value->value) : SizeText(value->value),
          value->origin};
    };
    if (describe(was).verdict == describe(now).verdict) return;
    Difference difference{EffectOf(was && (!now || now->value > was->value)), "vm", what,
                          describe(was), describe(now)};
    // A ceiling that omits a size does not bound it, but a run that omits one still gets a size.
    if (!was && has_default && purpose == Purpose::kReview) {
      difference.effect = Effect::kWider;
      difference.note = "if the default was less";
      difference.proved = false;
    }
    into.push_back(std::move(difference));
  };
  size("the guest's cpus", &VmSettings::cpus);
  size("the guest's memory", &VmSettings::memory);
  size("the guest's disk", &VmSettings::disk);
  size("the guest's bandwidth", &VmSettings::bandwidth);
}

// An image is read-only and is pinned, so only what is hidden of it can differ.
void CompareHiddenInImage(const Policy& before, const Policy& after, Differences& into) {
  if (!before.vm.image || !after.vm.image) return;
  Policy was = FileRulesOf(before);
  Policy now = FileRulesOf(after);
  was.root = RootOf(*before.vm.image);
  now.root = RootOf(*after.vm.image);
  const Places places{"/~", "/(.)"};
  Differences found;
  CompareHostFiles({was, places}, {now, places}, ShowParams, found);
  for (Difference& each : found) {
    const Side& stricter = each.effect == Effect::kWider ? each.before : each.after;
    if (!each.proved || (each.example.find(kInImage) != std::string::npos &&
                         stricter.verdict.ends_with("(hidden)"))) {
      into.push_back(std::move(each));
    }
  }
}

void CompareMinimums(const Policy& before, const Policy& after, Differences& into) {
  const auto side = [](const Minimum* minimum) {
    return minimum == nullptr ? Side{"none"} : Side{minimum->version, minimum->origin};
  };
  for (const Minimum::Component component : kComponents) {
    const Side was = side(BindingMinimum(before.minimums, component));
    const Side now = side(BindingMinimum(after.minimums, component));
    const std::strong_ordering order = CompareVersions(now.verdict, was.verdict);  // "none" is 0.
    if (std::is_eq(order)) continue;
    into.push_back({EffectOf(std::is_lt(order)), "isolation",
                    "minimum " + std::string(ComponentName(component)), was, now});
  }
}

// The verdict on a name, and a rank for how much it permits.
std::pair<Side, int> Judge(const PythonIndex& index, PythonRule::Kind kind, std::string_view name) {
  if (const PythonRule* const rule = index.Decide(kind, name)) {
    return {{rule->allow ? "allow" : "deny", rule->origin}, rule->allow ? 2 : 0};
  }
  const PythonDefault fallback = DefaultInPython(kind, name);
  if (fallback == PythonDefault::kOpen) return {{"allow"}, 2};
  if (fallback == PythonDefault::kPartly) return {{"deny (most uses)"}, 1};
  return {{"deny"}, 0};
}

void ComparePython(const Policy& before, const Policy& after, Differences& into) {
  // Even at level `language`, since a run may raise the level.
  if (before.python.empty() != after.python.empty()) {
    const auto side = [](const Policy& policy) {
      return policy.python.empty() ? Side{"not required"}
                                   : Side{"required", policy.python.front().origin};
    };
    into.push_back({EffectOf(after.python.empty()), "python", "the guard around Python",
                    side(before), side(after)});
  }
  if (!GuardsPython(before) || !GuardsPython(after)) return;
  const PythonIndex old_rules(before.python);
  const PythonIndex new_rules(after.python);
  // Any other name is decided as the longest of these above it, or by the default on both sides.
  std::set<std::pair<PythonRule::Kind, std::string_view>> names;
  for (const Policy* const policy : {&before, &after}) {
    for (const PythonRule& rule : policy->python) names.emplace(rule.kind, rule.name);
  }
  for (const auto& [kind, name] : names) {
    const auto [was, old_width] = Judge(old_rules, kind, name);
    const auto [now, new_width] = Judge(new_rules, kind, name);
    if (old_width == new_width) continue;
    into.push_back({EffectOf(new_width > old_width), "python",
                    std::string(PythonKindName(kind)) + " " + std::string(name), was, now});
  }
}

// The rules themselves are compared as written, since a run may raise the level.
void CompareFiltering(const Policy& before, const Policy& after, Differences& into) {
  const bool lost = IsUnfiltered(after.syscalls, after.isolation.value);
  if (lost == IsUnfiltered(before.syscalls, before.isolation.value)) return;
  const SyscallRules& rules = (lost ? before : after).syscalls;
  const auto allows = [](const SyscallRule& rule) { return rule.verdict.action == Action::kAllow; };
  if (rules.fallback.value.action == Action::kAllow && std::ranges::all_of(rules.rules, allows)) {
    return;
  }
  const Side filtered{"required", rules.rules.empty() || !rules.fallback.origin.file.empty()
                                      ? rules.fallback.origin
                                      : rules.rules.front().origin};
  const Side unfiltered{"not required", (lost ? after : before).isolation.origin};
  into.push_back({.effect = EffectOf(lost),
                  .section = "syscalls",
                  .example = "the filter of syscalls",
                  .before = lost ? filtered : unfiltered,
                  .after = lost ? unfiltered : filtered,
                  .note = "level language has none for a policy with no `syscalls`"});
}

}  // namespace

void CompareRuntimes(const Policy& before, const Policy& after, Purpose purpose,
                     Differences& into) {
  CompareMinimums(before, after, into);
  CompareVm(before.vm, after.vm, purpose, into);
  CompareHiddenInImage(before, after, into);
  ComparePython(before, after, into);
  CompareFiltering(before, after, into);
}

}  // namespace cordon::compare
