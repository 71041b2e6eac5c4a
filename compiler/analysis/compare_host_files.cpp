// Walks the host's tree name by name, with one name for each class that some rule tells apart. Each
// step knows which mounts show the path, and how far each cover's pattern has matched through them.
// Below the last mount the states repeat, so the walk ends.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "compiler/analysis/compare_sections.h"
#include "compiler/analysis/glob_trie.h"
#include "compiler/policy/spared_folders.h"

namespace cordon::compare {
namespace {

using Entry = FileView::Entry;
using Pattern = FileView::Pattern;
using Reason = FileDecision::Reason;

// The first that a difference has is its example.
constexpr std::array kAccesses = {Access::kWrite, Access::kDevice, Access::kSocket, Access::kRead,
                                  Access::kExecute};

struct Folder {
  std::map<std::string_view, Folder> children;
  std::array<std::vector<const Entry*>, 2> entries;  // Of each side.

  Folder& Make(std::string_view path) {
    Folder* at = this;
    for (const std::string_view name : PathNames(path)) at = &at->children[name];
    return *at;
  }
  static const Folder* Find(const Folder* folder, std::string_view name) {
    if (folder == nullptr) return nullptr;
    const auto found = folder->children.find(name);
    return found == folder->children.end() ? nullptr : &found->second;
  }
};

// A mount that shows the current path.
struct Window {
  const Entry* entry;
  const Folder* targets;  // The mounts that lie further inside.
  GlobTrie::State covers;
  Terrain terrain = Terrain::kProject;
};

struct HostSide {
  std::vector<Window> windows;
  GlobTrie::State host_covers;
  const Pattern* cover = nullptr;
  const Entry* shadow = nullptr;  // A mount that lies over a window.

  bool IsHidden() const { return cover != nullptr && cover->kind == Cover::Kind::kHide; }

  Rights rights() const {
    Rights all = 0;
    for (const Window& window : windows) all |= window.entry->rights;
    if (IsHidden()) return 0;
    return cover == nullptr ? all : all & ~RightOf(Access::kWrite);
  }

  Difference::Side Describe(Access access) const {
    const auto deny = [](Reason reason, const Origin& origin) {
      return Difference::Side{"deny (" + std::string(ReasonText(reason)) + ")", origin};
    };
    const Entry* shown = nullptr;
    for (const Window& window : windows) {
      if (IsHidden()) return deny(Reason::kHidden, cover->origin);
      shown = window.entry;
      if ((shown->rights & RightOf(access)) == 0) continue;
      if (cover != nullptr && access == Access::kWrite) {
        return deny(Reason::kProtected, cover->origin);
      }
      return {"allow", shown->mount->origin};
    }
    if (shown == nullptr) {
      return deny(Reason::kNotMounted, shadow == nullptr ? Origin() : shadow->mount->origin);
    }
    const bool is_file = (shown->rights & RightOf(Access::kRead)) != 0;
    Reason reason = Reason::kWrongKind;
    if (is_file && access == Access::kWrite) reason = Reason::kReadOnly;
    if (is_file && access == Access::kExecute) reason = Reason::kNoexec;
    return deny(reason, shown->mount->origin);
  }
};

struct Place {
  std::string path;  // Empty for the root.
  const Folder* sources;
  std::array<HostSide, 2> sides;
};

uint32_t KindOf(const Pattern& pattern) {
  return 1U << (static_cast<unsigned>(pattern.kind) + (pattern.sparing ? 2 : 0));
}

bool SameRules(const FileView& a, const FileView& b) {
  const auto same_entry = [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.source == y.second.source &&
           x.second.rights == y.second.rights && x.second.is_system == y.second.is_system &&
           x.second.mount->kind == y.second.mount->kind;
  };
  const auto patterns = [](const FileView& view) {
    std::set<std::string> texts;
    for (const Pattern& pattern : view.patterns()) {
      std::string text = std::to_string(KindOf(pattern)) + (pattern.on_host ? "host" : "");
      for (const NameGlob& name : pattern.glob) text += "/" + name.text;
      texts.insert(std::move(text));
    }
    return texts;
  };
  return std::ranges::equal(a.entries(), b.entries(), same_entry) && patterns(a) == patterns(b);
}

using Entries = std::set<const Entry*>;

// The optional mounts that lie over other files of the host than their own source.
Entries OptionalShadows(const FileView& view) {
  Entries shadows;
  for (const auto& [target, entry] : view.entries()) {
    if (!entry.mount->optional || target == "/") continue;
    const size_t slash = target.rfind('/');
    const std::string parent = target.substr(0, std::max<size_t>(slash, 1));
    const std::optional<std::string> folder = view.HostPathOf(parent);
    if (!folder) continue;
    const std::string beneath = (*folder == "/" ? "" : *folder) + target.substr(slash);
    if (beneath != entry.source || shadows.contains(view.Providing(parent))) shadows.insert(&entry);
  }
  return shadows;
}

class Walk {
 public:
  // The `absent` mounts hide nothing that they would lie over.
  Walk(const FileView& before, const FileView& after, const ShowPath& show, Differences& into,
       Entries absent = {})
      : views_{&before, &after}, show_(show), into_(into), absent_(std::move(absent)) {
    for (size_t side = 0; side < 2; ++side) {
      for (const auto& [target, entry] : views_[side]->entries()) {
        if (!entry.source.empty()) sources_.Make(entry.source).entries[side].push_back(&entry);
        targets_[side].Make(target).entries[0].push_back(&entry);
      }
      // The sandbox's own lie over a mount of the root.
      for (const char* const own : {"/dev", "/proc"}) {
        targets_[side].Make(own).entries[0].push_back(nullptr);
      }
      budget_.left +=
          kStepsPerRule * (views_[side]->entries().size() + views_[side]->patterns().size());
      roots_[side] = covers_.AddRoot();
      host_roots_[side] = covers_.AddRoot();
      uint32_t label = 0;
      for (const Pattern& pattern : views_[side]->patterns()) {
        covers_.Add((pattern.on_host ? host_roots_ : roots_)[side], pattern.glob, label++,
                    KindOf(pattern));
        spares_ |= pattern.sparing;
      }
    }
  }

  void Run() {
    Place root{"", &sources_};
    for (size_t side = 0; side < 2; ++side)
      root.sides[side].host_covers = covers_.Start(host_roots_[side]);
    Arrive(std::move(root));
    for (; !todo_.empty(); todo_.pop_front()) {
      if (Expand(todo_.front())) continue;
      const auto& [path, sources, sides] = todo_.front();
      into_.push_back(Undecided(
          "files", "paths beneath " + StringText(show_(path.empty() ? "/" : path)),
          sides[0].Describe(Access::kRead).origin, sides[1].Describe(Access::kRead).origin));
      return;
    }
  }

 private:
  void NoteCovers(size_t index, const GlobTrie::State& state, const Entry* entry, HostSide& side,
                  Terrain terrain = Terrain::kProject) const {
    for (const uint32_t label : covers_.Labels(state)) {
      const Pattern& pattern = views_[index]->patterns()[label];
      if (entry != nullptr && !pattern.Searches(*entry)) continue;
      if (pattern.sparing && terrain == Terrain::kSpared) continue;
      if (side.cover == nullptr || pattern.kind < side.cover->kind) side.cover = &pattern;
    }
  }

  void Open(size_t index, const Entry& entry, HostSide& side) const {
    Window window{&entry, &targets_[index], covers_.Start(roots_[index])};
    NoteCovers(index, window.covers, &entry, side);
    for (const std::string_view name : PathNames(entry.target)) {
      window.targets = Folder::Find(window.targets, name);
      window.covers = covers_.Step(window.covers, covers_.NameFor(window.covers, name));
      NoteCovers(index, window.covers, &entry, side);
    }
    side.windows.push_back(std::move(window));
  }

  HostSide Step(size_t index, const HostSide& from, const GlobTrie::Name& name) const {
    HostSide side{.host_covers = covers_.Step(from.host_covers, name),
                  .cover = from.cover,
                  .shadow = from.shadow};
    for (const Window& window : from.windows) {
      const Entry& entry = *window.entry;
      if ((entry.rights & RightOf(Access::kRead)) == 0) continue;
      const Folder* const targets = Folder::Find(window.targets, name.text);
      if (targets != nullptr && !targets->entries[0].empty() &&
          !absent_.contains(targets->entries[0].front())) {
        side.shadow = targets->entries[0].front();
        continue;
      }
      const Terrain terrain = spares_ ? Enter(window.terrain, name.text) : window.terrain;
      side.windows.push_back({&entry, targets, covers_.Step(window.covers, name), terrain});
      NoteCovers(index, side.windows.back().covers, &entry, side, terrain);
    }
    return side;
  }

  void Arrive(Place place) {
    for (size_t side = 0; side < 2; ++side) {
      NoteCovers(side, place.sides[side].host_covers, nullptr, place.sides[side]);
      if (place.sources == nullptr) continue;
      for (const Entry* const entry : place.sources->entries[side]) {
        Open(side, *entry, place.sides[side]);
      }
    }
    Report(place, Effect::kWider, place.sides[1].rights() & ~place.sides[0].rights());
    Report(place, Effect::kNarrower, place.sides[0].rights() & ~place.sides[1].rights());
    if (HasMountsBeneath(place) || IsWorthExpanding(place)) todo_.push_back(std::move(place));
  }

  static bool HasMountsBeneath(const Place& place) {
    const auto has_children = [](const Folder* folder) {
      return folder != nullptr && !folder->children.empty();
    };
    return has_children(place.sources) ||
           std::ranges::any_of(place.sides, [&](const HostSide& side) {
             return std::ranges::any_of(side.windows, has_children, &Window::targets);
           });
  }

  // From here on rights only shrink, by covers.
  bool IsWorthExpanding(const Place& place) {
    std::vector<uint32_t> key;
    const auto add = [&](const GlobTrie::State& covers) {
      const GlobTrie::State state = covers_.Key(covers);
      key.push_back(state.size());
      key.insert(key.end(), state.begin(), state.end());
    };
    for (const HostSide& side : place.sides) {
      if (side.rights() == 0) return false;
      key.push_back(side.cover == nullptr ? 0 : 1);
      key.push_back(side.windows.size());
      add(side.host_covers);
      for (const Window& window : side.windows) {
        const Entry& entry = *window.entry;
        key.insert(key.end(), {entry.rights, static_cast<uint32_t>(entry.mount->kind),
                               entry.is_system ? 1U : 0U, static_cast<uint32_t>(window.terrain)});
        add(window.covers);
      }
    }
    return seen_.insert(std::move(key)).second;
  }

  bool Expand(const Place& place) {
    std::vector<std::string_view> literals;
    const auto add_children = [&](const Folder* folder) {
      if (folder == nullptr) return;
      for (const auto& [name, child] : folder->children) literals.push_back(name);
    };
    add_children(place.sources);
    if (spares_) {
      literals.insert(literals.end(), kSparedFolders.begin(), kSparedFolders.end());
      literals.insert(literals.end(), {".git", "objects"});
    }
    GlobTrie::State nodes;
    size_t windows = 0;
    for (const HostSide& side : place.sides) {
      nodes.insert(nodes.end(), side.host_covers.begin(), side.host_covers.end());
      for (const Window& window : side.windows) {
        add_children(window.targets);
        nodes.insert(nodes.end(), window.covers.begin(), window.covers.end());
        ++windows;
      }
    }
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    const auto* const names = covers_.Names(nodes, std::move(literals), budget_);
    if (names == nullptr || !budget_.Spend(names->size() * (4 * windows + nodes.size())))
      return false;
    for (const GlobTrie::Name& name : *names) {
      Arrive({place.path + "/" + name.text,
              Folder::Find(place.sources, name.text),
              {Step(0, place.sides[0], name), Step(1, place.sides[1], name)}});
    }
    return true;
  }

  // Each pair of rules gets one example, the shortest.
  void Report(const Place& place, Effect effect, Rights rights) {
    Difference* difference = nullptr;
    for (const Access access : kAccesses) {
      if ((rights & RightOf(access)) == 0) continue;
      Difference::Side before = place.sides[0].Describe(access);
      Difference::Side after = place.sides[1].Describe(access);
      if (!reported_.emplace(effect, access, KeyOf(before.origin), KeyOf(after.origin)).second) {
        continue;
      }
      const std::string verb(AccessName(access));
      if (difference != nullptr && difference->before.origin == before.origin &&
          difference->after.origin == after.origin) {
        difference->also.push_back(verb);
        continue;
      }
      difference = &into_.emplace_back(Difference{
          effect, "files", verb + " " + StringText(show_(place.path.empty() ? "/" : place.path)),
          std::move(before), std::move(after)});
    }
  }

  std::array<const FileView*, 2> views_;
  const ShowPath& show_;
  Differences& into_;
  Entries absent_;
  bool spares_ = false;  // Whether a pattern tells the spared folders from others.
  Folder sources_;
  std::array<Folder, 2> targets_;
  GlobTrie covers_;
  std::array<GlobTrie::NodeId, 2> roots_{};
  std::array<GlobTrie::NodeId, 2> host_roots_{};
  StepBudget budget_{10 * kBaseSteps};  // The standard library's patterns alone take kBaseSteps.
  std::deque<Place> todo_;
  std::set<std::vector<uint32_t>> seen_;
  std::set<std::tuple<Effect, Access, OriginKey, OriginKey>> reported_;
};

}  // namespace

void CompareHostFiles(const FileView& before, const FileView& after, const ShowPath& show,
                      Differences& into) {
  if (!SameRules(before, after)) Walk(before, after, show, into).Run();
}

void CompareWhereAbsent(const FileView& before, const FileView& after, const ShowPath& show,
                        Differences& into) {
  Entries absent;
  Entries shared;  // Which both sides lack together.
  for (const Entry* const entry : OptionalShadows(after)) {
    const auto twin = before.entries().find(entry->target);
    if (twin != before.entries().end() && twin->second.source == entry->source &&
        twin->second.mount->optional) {
      shared.insert({entry, &twin->second});
    } else {
      absent.insert(entry);
    }
  }
  Differences found;
  if (!absent.empty()) Walk(before, after, show, found, absent).Run();
  if (!shared.empty() && (!absent.empty() || !SameRules(before, after))) {
    absent.merge(shared);
    Walk(before, after, show, found, absent).Run();
  }
  AddNewlyWider(std::move(found), "if the source of an optional mount over it is absent", into);
}

void AddNewlyWider(Differences found, const std::string& note, Differences& into) {
  if (found.empty()) return;
  std::set<std::pair<OriginKey, OriginKey>> told;
  const auto is_new = [&](const Difference& each) {
    return each.effect == Effect::kWider &&
           told.emplace(KeyOf(each.before.origin), KeyOf(each.after.origin)).second;
  };
  std::ranges::for_each(into, is_new);
  for (Difference& difference : found) {
    if (!is_new(difference)) continue;
    if (difference.proved && !note.empty()) difference.note = note;
    into.push_back(std::move(difference));
  }
}

}  // namespace cordon::compare
