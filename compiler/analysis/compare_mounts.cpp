// A review does not know where `~` and `.` will be. So it first compares the host's files with both
// placed apart from every other path. It then looks for further grants with both in their usual
// places.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "compiler/analysis/compare_sections.h"
#include "support/files.h"
#include "support/quantity.h"

namespace cordon::compare {
namespace {

using Entry = FileView::Entry;

// Deep enough for a path's `..` to stay inside.
constexpr int kDepthApart = 8;

std::string Apart(char mark) {
  std::string path;
  for (int depth = 0; depth < kDepthApart; ++depth) path += {'/', '\x01', mark};
  return path;
}

std::string ShowApart(const std::string& path) {
  if (!path.starts_with("/\x01") || path.size() < 3) return ShowParams(path);
  const std::string start = path.substr(2, 1);
  const std::string rest = std::filesystem::path(path).lexically_relative(Apart(path[2]));
  return rest == "." ? start : start + "/" + rest;
}

// The rules that are already involved in a difference.
class Blamed {
 public:
  void Add(std::span<const Difference> differences) {
    for (const Difference& each : differences) {
      before_.emplace(each.effect, KeyOf(each.before.origin));
      after_.emplace(each.effect, KeyOf(each.after.origin));
    }
  }
  bool Before(Effect effect, const Origin& origin) const {
    return before_.contains({effect, KeyOf(origin)});
  }
  bool After(Effect effect, const Origin& origin) const {
    return after_.contains({effect, KeyOf(origin)});
  }

 private:
  std::set<std::pair<Effect, OriginKey>> before_;
  std::set<std::pair<Effect, OriginKey>> after_;
};

// Whether some rule names a path that does not start at the root.
bool DependsOnPlaces(const Policy& policy) {
  const auto floats = [](const Path& path) { return path.base != Path::Base::kRoot; };
  return std::ranges::any_of(policy.mounts, floats, &Mount::source) ||
         std::ranges::any_of(policy.mounts, floats, &Mount::target) ||
         std::ranges::any_of(policy.covers, floats, &Cover::pattern);
}

void AddWiderAt(const Places& places, const Policy& before, const Policy& after, Blamed& blamed,
                Differences& into) {
  Differences found;
  const FileView old_view(before, places);
  const FileView new_view(after, places);
  CompareHostFiles(old_view, new_view, ShowParams, found);
  CompareWhereAbsent(old_view, new_view, ShowParams, found);
  std::erase_if(found, [&](const Difference& each) {
    return each.effect != Effect::kWider || blamed.After(Effect::kWider, each.after.origin);
  });
  blamed.Add(found);
  for (Difference& difference : found) {
    if (difference.proved) {
      difference.note += (difference.note.empty() ? "where ~ is " : ", where ~ is ") + places.home +
                         " and . is " + places.cwd;
    }
    into.push_back(std::move(difference));
  }
}

// A cover that matches none of the host's files here is meant for other values of `~`, `.` and
// params. So removing it is a difference.
Differences FindLostCovers(const Policy& before, const Policy& after, const Places& apart) {
  const FileView old_view(before, apart);
  std::set<std::string_view> holders;  // Each folder with a host's file at or beneath it.
  for (const auto& [target, entry] : old_view.entries()) {
    for (std::string_view path = target; !entry.source.empty() && !path.empty();
         path = path.substr(0, path.rfind('/'))) {
      holders.insert(path);
    }
  }
  const auto everything = [](const Policy& policy) {
    return Policy{.lineage = policy.lineage,
                  .params = policy.params,
                  .mounts = {{.kind = MountKind::kWrite}},
                  .user = policy.user};
  };
  Policy was = everything(before);
  for (size_t i = 0; i < before.covers.size(); ++i) {
    const std::string start = old_view.patterns()[i].LiteralStart();
    if (start.empty() || old_view.HostPathOf(start)) continue;
    const Path& pattern = before.covers[i].pattern;
    const auto may_meet = [&](const Mount& mount) {
      if (!HasHostSource(mount.kind) ||
          (holders.contains(start) && mount.origin.file.starts_with("std/"))) {
        return false;
      }
      // A pattern from `~` also names the host's own files.
      const bool on_host = pattern.base == Path::Base::kHome && mount.source.base != pattern.base;
      return on_host || mount.target.base != pattern.base ||
             (pattern.rest + mount.target.rest).find("${") != std::string::npos;
    };
    if (std::ranges::any_of(after.mounts, may_meet)) was.covers.push_back(before.covers[i]);
  }
  if (was.covers.empty()) return {};
  Policy now = everything(after);
  now.covers = after.covers;
  Differences found;
  CompareHostFiles({was, apart}, {now, apart}, ShowApart, found);
  return found;
}

// Adds each lost cover that is not yet reported, as possible but unproved.
void AddPossible(Differences found, Differences& into) {
  Blamed blamed;
  blamed.Add(into);
  for (Difference& difference : found) {
    if (difference.effect != Effect::kWider ||
        blamed.Before(Effect::kWider, difference.before.origin)) {
      continue;
    }
    blamed.Add({&difference, 1});
    if (difference.proved) {
      difference.after = {"not covered"};
      difference.note = "if a mount shows it, which depends on ~, . or a param";
    }
    difference.proved = false;
    into.push_back(std::move(difference));
  }
}

void CompareCopies(const Policy& before, const Policy& after, const Places& apart,
                   Differences& into) {
  if (std::ranges::count(after.mounts, MountKind::kOverlay, &Mount::kind) == 0) return;
  const Policy was = WithCopiesApplied(before);
  const Policy now = WithCopiesApplied(after);
  Differences found;
  CompareHostFiles({was, apart}, {now, apart}, ShowApart, found);
  AddCreatable(was, now, apart, ShowApart, found);
  // An overlay that is added or removed is a separate difference.
  Blamed blamed;
  blamed.Add(into);
  for (Difference& each : found) {
    if (each.effect == Effect::kWider ? blamed.After(each.effect, each.after.origin)
                                      : blamed.Before(each.effect, each.before.origin)) {
      continue;
    }
    if (each.proved) each.note = "in an overlay's copy";
    into.push_back(std::move(each));
  }
}

// A param with a default is compared at that value, but `under` bounds the values that --set can
// give it.
void CompareParamBounds(const Policy& before, const Policy& after, const Places& apart,
                        Differences& into) {
  const auto folder = [&](const Param& param) {
    return param.under ? apart.Absolute(*param.under) : "/";
  };
  const auto describe = [](const Param& param) {
    return Difference::Side{
        param.under ? "under " + StringText(param.under->ToString()) : "any value", param.origin};
  };
  for (const Param& now : after.params) {
    // Each file that declares the name gets the same value, and must accept it.
    const auto is_kept = [&](const Param& was) {
      return std::ranges::any_of(after.params, [&](const Param& each) {
        return each.name == was.name && IsWithin(folder(each), folder(was));
      });
    };
    const auto loosened = std::ranges::find_if(
        before.params, [&](const Param& was) { return was.name == now.name && !is_kept(was); });
    if (!now.value || loosened == before.params.end()) continue;
    into.push_back({Effect::kWider,
                    "files",
                    "param " + now.name,
                    describe(*loosened),
                    describe(now),
                    {},
                    "if it is given with --set"});
  }
}

// What the workload finds at a path, ignoring covers.
std::string Describe(const FileView& view, const std::string& path) {
  const Entry* const entry = view.Providing(path);
  if (entry == nullptr) return "nothing";
  const Mount& mount = *entry->mount;
  std::string text(MountKindName(mount.kind));
  if (const std::optional<std::string> on_host = view.HostPathOf(path)) {
    text += " " + StringText(ShowApart(*on_host));
  } else if (entry->target != path) {
    text += " at " + StringText(ShowApart(entry->target));
  }
  if (mount.kind == MountKind::kFile) text += " = " + StringText(mount.content);
  if (mount.size) text += " size " + SizeText(*mount.size);
  return mount.noexec ? text + " noexec" : text;
}

// What the workload may write at a path without changing the host.
struct Scratch {
  uint64_t bytes = 0;
  bool executable = false;
  bool lasts = false;  // Into the next run.

  bool Exceeds(const Scratch& other) const {
    return bytes > other.bytes || (executable && !other.executable) || (lasts && !other.lasts);
  }
};

Scratch ScratchOf(const Mount& mount) {
  return {mount.size.value_or(UINT64_MAX), !mount.noexec, mount.kind == MountKind::kKeep};
}

bool IsScratch(const Entry* entry) {
  return entry != nullptr &&
         (entry->mount->kind == MountKind::kTmpfs || entry->mount->kind == MountKind::kOverlay ||
          entry->mount->kind == MountKind::kKeep);
}

Scratch WritableAt(const FileView& view, const std::string& path) {
  return view.Decide(Access::kWrite, path).allowed ? ScratchOf(*view.Providing(path)->mount)
                                                   : Scratch();
}

Origin OriginOf(const Entry* entry) { return entry == nullptr ? Origin() : entry->mount->origin; }

Difference AtTarget(Effect effect, const FileView& before, const FileView& after,
                    const std::string& target) {
  return {effect,
          "files",
          "the mount at " + StringText(ShowApart(target)),
          {Describe(before, target), OriginOf(before.Providing(target))},
          {Describe(after, target), OriginOf(after.Providing(target))}};
}

void CompareTarget(const FileView& before, const FileView& after, const std::string& target,
                   const Blamed& blamed, Differences& into) {
  const Entry* const was = before.Providing(target);
  const Entry* const now = after.Providing(target);
  Difference difference = AtTarget(Effect::kChanged, before, after, target);
  const bool both_here =
      was != nullptr && now != nullptr && was->target == target && now->target == target;
  if (both_here && was->mount->optional != now->mount->optional) {
    (now->mount->optional ? difference.after : difference.before).verdict += " optional";
  }
  if (IsScratch(was) || IsScratch(now)) {
    const Scratch old_room = WritableAt(before, target);
    const Scratch new_room = WritableAt(after, target);
    if (IsScratch(was) && old_room.Exceeds(new_room)) difference.effect = Effect::kNarrower;
    if (IsScratch(now) && new_room.Exceeds(old_room)) difference.effect = Effect::kWider;
    if (IsScratch(was) && old_room.bytes == 0) difference.before.verdict += ", covered";
    if (IsScratch(now) && new_room.bytes == 0) difference.after.verdict += ", covered";
  }
  if (difference.before.verdict == difference.after.verdict) return;
  const bool told = (now != nullptr && blamed.After(Effect::kWider, OriginOf(now))) ||
                    (was != nullptr && blamed.Before(Effect::kNarrower, OriginOf(was)));
  if (!told || difference.effect != Effect::kChanged) into.push_back(std::move(difference));
}

}  // namespace

void ReviewFiles(const Policy& before, const Policy& after, Differences& into) {
  const Places apart{Apart('~'), Apart('.')};
  Differences found;
  Blamed blamed;
  {
    const FileView old_view(before, apart);
    const FileView new_view(after, apart);
    CompareHostFiles(old_view, new_view, ShowApart, found);
    CompareWhereAbsent(old_view, new_view, ShowApart, found);
    AddCreatable(before, after, apart, ShowApart, found);
    blamed.Add(found);
    for (const auto& [target, entry] : new_view.entries()) {
      CompareTarget(old_view, new_view, target, blamed, found);
    }
    for (const auto& [target, entry] : old_view.entries()) {
      if (!new_view.entries().contains(target)) {
        CompareTarget(old_view, new_view, target, blamed, found);
      }
    }
  }
  if (std::ranges::all_of(found, &Difference::proved) &&
      (DependsOnPlaces(before) || DependsOnPlaces(after))) {
    for (const Places& usual : {Places{"/home/user", "/home/user/project"},
                                Places{"/home/user", "/home/user"}, Places{"/root", "/root"}}) {
      AddWiderAt(usual, before, after, blamed, found);
    }
  }
  CompareCopies(before, after, apart, found);
  AddPossible(FindLostCovers(before, after, apart), found);
  if (std::ranges::all_of(found, &Difference::proved)) {
    AddPossible(FindUncoveredElsewhere(before, after, apart, ShowApart), found);
  }
  CompareParamBounds(before, after, apart, found);
  std::ranges::move(found, std::back_inserter(into));
}

// A tmpfs or a kept folder shows none of the user's files, so only its size and `noexec` are
// bounded: by the ceiling's mount of that kind at the same target, or else by any of them.
void BoundScratch(MountKind kind, const FileView& ceiling, const FileView& view,
                  Differences& into) {
  std::map<bool, uint64_t> largest;  // By whether it is executable.
  for (const auto& [target, entry] : ceiling.entries()) {
    if (entry.mount->kind != kind) continue;
    const Scratch room = WritableAt(ceiling, target);
    for (const bool executable : {false, room.executable}) {
      largest[executable] = std::max(largest[executable], room.bytes);
    }
  }
  // An overlay may be as large as the ceiling's largest, if that has any.
  std::optional<uint64_t> largest_copy;
  for (const auto& [target, entry] : ceiling.entries()) {
    if (entry.mount->kind == MountKind::kOverlay)
      largest_copy = std::max(largest_copy.value_or(0), ScratchOf(*entry.mount).bytes);
  }
  for (const auto& [target, entry] : view.entries()) {
    if (kind == MountKind::kTmpfs && entry.mount->kind == MountKind::kOverlay &&
        ScratchOf(*entry.mount).bytes > largest_copy.value_or(UINT64_MAX))
      into.push_back(AtTarget(Effect::kWider, ceiling, view, target));
    if (entry.mount->kind != kind) continue;
    const Scratch room = WritableAt(view, target);
    if (!room.Exceeds(WritableAt(ceiling, target))) continue;
    const Entry* const same = ceiling.Providing(target);
    const bool has_own = same != nullptr && same->target == target && same->mount->kind == kind;
    if (has_own || room.bytes > largest[room.executable]) {
      into.push_back(AtTarget(Effect::kWider, ceiling, view, target));
    }
  }
}

}  // namespace cordon::compare
