// Finds differences that the plain comparison of files misses. They come from rules that apply only
// to paths that exist, from an overlay's copy, or from where `~`, `.` or a param leads. Each is
// found by comparing altered policies.
#include <algorithm>
#include <map>
#include <set>

#include "compiler/analysis/compare_sections.h"

namespace cordon::compare {
namespace {

using Entry = FileView::Entry;

bool IsRequired(const Cover& cover) {
  return cover.kind == Cover::Kind::kProtect && !cover.optional;
}

// The mounts that lie where a writable mount would show, and let the workload make, their source.
std::set<const Mount*> MountsInsideWritable(const FileView& view) {
  std::set<const Mount*> mounts;
  for (const auto& [target, entry] : view.entries()) {
    const size_t slash = target.rfind('/');
    const std::string parent = target.substr(0, std::max<size_t>(slash, 1));
    const std::optional<std::string> folder = view.HostPathOf(parent);
    if (folder && target != "/" && view.Providing(parent)->mount->kind == MountKind::kWrite &&
        (*folder == "/" ? "" : *folder) + target.substr(slash) == entry.source) {
      mounts.insert(entry.mount);
    }
  }
  return mounts;
}

// Returns the policy without the rules that a run skips when their paths are absent.
Policy Lapsed(const Policy& policy, const std::set<const Mount*>& inside) {
  Policy lapsed = FileRulesOf(policy);
  std::erase_if(lapsed.covers, [](const Cover& cover) { return !IsRequired(cover); });
  lapsed.mounts.clear();
  for (const Mount& mount : policy.mounts) {
    if (!mount.optional || !inside.contains(&mount)) lapsed.mounts.push_back(mount);
  }
  return lapsed;
}

// What a path starts from: the root, `~`, `.` or a required param.
std::string_view BaseOf(std::string_view path) {
  const std::string_view first = path.substr(0, path.find('/', 1));
  return first.starts_with("/\x01") || first.find("${") != std::string_view::npos ? first : "/";
}

bool ShowsOwnFiles(const Entry& entry) {
  return !entry.source.empty() && !entry.is_system && (entry.rights & RightOf(Access::kRead)) != 0;
}

}  // namespace

Policy FileRulesOf(const Policy& policy) {
  return {.lineage = policy.lineage,
          .params = policy.params,
          .mounts = policy.mounts,
          .covers = policy.covers,
          .user = policy.user,
          .root = policy.root};
}

Policy WithCopiesApplied(const Policy& policy) {
  Policy applied = FileRulesOf(policy);
  for (Mount& mount : applied.mounts) {
    if (mount.kind == MountKind::kOverlay) mount.kind = MountKind::kWrite;
  }
  return applied;
}

void AddCreatable(const Policy& before, const Policy& after, const Places& places,
                  const ShowPath& show, Differences& into) {
  const std::set<const Mount*> old_inside = MountsInsideWritable({before, places});
  if (std::ranges::none_of(before.covers, IsRequired) &&
      std::ranges::all_of(old_inside, &Mount::optional)) {
    return;
  }
  const Policy was = Lapsed(before, old_inside);
  const Policy now = Lapsed(after, MountsInsideWritable({after, places}));
  if (now.covers.size() == after.covers.size() && now.mounts.size() == after.mounts.size()) return;
  Differences found;
  CompareHostFiles({was, places}, {now, places}, show, found);
  std::erase_if(found, [](const Difference& each) {
    const std::string& was_denied = each.before.verdict;
    return each.proved && !was_denied.ends_with("(protected)") &&
           !was_denied.ends_with("(read-only)");
  });
  AddNewlyWider(std::move(found), "if it is absent, since a run no longer needs it to exist", into);
}

void BoundCopies(const Policy& ceiling, const Policy& policy, const Places& places,
                 Differences& into) {
  std::set<OriginKey> overlays;
  for (const Mount& mount : policy.mounts) {
    if (mount.kind == MountKind::kOverlay) overlays.insert(KeyOf(mount.origin));
  }
  if (overlays.empty() ||
      std::ranges::count(ceiling.covers, Cover::Kind::kProtect, &Cover::kind) == 0) {
    return;
  }
  // Anything that the ceiling allows reading may have an overlay copy.
  Policy most = WithCopiesApplied(ceiling);
  for (Mount& mount : most.mounts) {
    if (mount.kind == MountKind::kRead && !mount.origin.file.starts_with("std/")) {
      mount.kind = MountKind::kWrite;
    }
  }
  const Policy applied = WithCopiesApplied(policy);
  Differences found;
  CompareHostFiles({most, places}, {applied, places}, ShowParams, found);
  AddCreatable(most, applied, places, ShowParams, found);
  std::erase_if(found, [&](const Difference& each) {
    return each.proved && (!each.before.verdict.ends_with("(protected)") ||
                           !overlays.contains(KeyOf(each.after.origin)));
  });
  AddNewlyWider(std::move(found), "in an overlay's copy", into);
}

// Both sides get one more mount of each folder that `before` shows, standing for a mount of `after`
// that starts from another base and might show it too.
Differences FindUncoveredElsewhere(const Policy& before, const Policy& after, const Places& apart,
                                   const ShowPath& show) {
  if (before.covers.empty()) return {};
  std::map<std::string_view, bool> writes;  // By base.
  const FileView new_view(after, apart);
  for (const auto& [target, entry] : new_view.entries()) {
    if (!ShowsOwnFiles(entry)) continue;
    const MountKind kind = entry.mount->kind;
    writes[BaseOf(entry.source)] |= kind == MountKind::kWrite || kind == MountKind::kOverlay;
  }
  std::vector<Mount> twins;
  const FileView old_view(before, apart);
  for (const auto& [target, entry] : old_view.entries()) {
    if (entry.source.empty()) continue;
    std::optional<bool> writable;
    for (const auto& [base, may_write] : writes) {
      if (base != BaseOf(entry.source)) writable = writable.value_or(false) || may_write;
    }
    if (!writable) continue;
    const std::string place = "\x01?/" + std::to_string(twins.size()) + entry.source;
    twins.push_back({.kind = *writable ? MountKind::kWrite : MountKind::kRead,
                     .source = {.rest = entry.source.substr(1)},
                     .target = {.rest = place.ends_with('/') ? place + "root" : place}});
  }
  if (twins.empty()) return {};
  Policy was = FileRulesOf(before);
  Policy now = FileRulesOf(after);
  for (Policy* const side : {&was, &now}) {
    side->mounts.insert(side->mounts.end(), twins.begin(), twins.end());
  }
  Differences found;
  CompareHostFiles({was, apart}, {now, apart}, show, found);
  std::erase_if(found, [](const Difference& each) {
    return each.proved && !each.before.verdict.ends_with("(hidden)") &&
           !each.before.verdict.ends_with("(protected)");
  });
  return found;
}

}  // namespace cordon::compare
