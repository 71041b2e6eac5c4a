#include "runtime-enforcer/commands/changes/judge.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/commands/changes/git_folder.h"
#include "runtime-enforcer/commands/changes/renames.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using Type = FileState::Type;

constexpr const char* kSteersGit =
    "it changes a git repository's config or hooks, which git would run";

// What git reads from its folder to choose programs to run, or another folder to read them from.
bool SteersGit(llvm::StringRef within) {
  const std::string first = within.split('/').first.lower();
  return first == "config" || first == "config.worktree" || first == "hooks" ||
         first == "commondir" || first == "gitdir" || first == "rebase-merge" ||
         first == "sequencer" || within.equals_insensitive("objects/info/alternates");
}

class Reviewer {
 public:
  Reviewer(const ChangeSet& set, const Guards& guards, OutsideLinks links)
      : set_(set), guards_(guards), links_(links) {}

  void Run(std::vector<Reviewed>& items) {
    for (Reviewed& item : llvm::reverse(items)) {
      if (item.IsWaiting() && item.now.is_folder() && !item.wanted.exists() &&
          HoldsNewFiles(item, items))
        item.route = Route::kNone;
    }
    for (Reviewed& item : items) {
      // What was unsafe stays refused, even if it is now left on a branch.
      if (!item.unsafe) item.refusal.clear();
      if (!item.IsChosen()) continue;
      if (MarkUnsafe(item, ThreatAlone(item))) continue;
      item.refusal = item.conflict;
      if (item.refusal.empty() && !chosen_.emplace(item.path(), &item).second)
        item.refusal = "another overlay of the run changed it too";
    }
    // Leaving one change out can make another unsafe, impossible or half of something.
    Renames renames(set_);
    for (size_t before = 0; before != chosen_.size();) {
      before = chosen_.size();
      git_folders_.clear();
      NoteLeftOut(items, renames);
      for (const auto& [path, item] : chosen_) {
        if (MarkUnsafe(*item, ThreatTogether(*item))) continue;
        item->refusal = Obstacle(*item);
        if (item->refusal.empty()) item->refusal = renames.OtherHalf(*item);
      }
      std::erase_if(chosen_, [](const auto& entry) { return !entry.second->refusal.empty(); });
    }
  }

 private:
  enum class When { kNow, kAfterwards };

  static bool MarkUnsafe(Reviewed& item, std::string threat) {
    item.unsafe = !threat.empty();
    item.refusal = std::move(threat);
    return item.unsafe;
  }

  static bool HoldsNewFiles(const Reviewed& folder, std::vector<Reviewed>& items) {
    const auto entries = ToOptional(ListOwn(folder.path()));
    return entries && folder.unit.empty() &&
           std::ranges::any_of(*entries, [&](const FolderEntry& entry) {
             const Reviewed* const item = FindItem(items, ChildOf(folder.path(), entry.name));
             return item == nullptr || item->route == Route::kNone;
           });
  }

  void NoteLeftOut(const std::vector<Reviewed>& items, Renames& renames) {
    for (const Reviewed& item : items) {
      if (!item.IsWaiting() || item.IsChosen()) continue;
      renames.LeaveOut(item);
      if (!item.refusal.empty() && !item.unit.empty()) broken_units_.emplace(item.unit, &item);
    }
  }

  std::string ThreatAlone(const Reviewed& item) const {
    const Change& change = *item.change;
    if (change.after.type == Type::kOther) return "it is " + change.after.text;
    const auto rules = item.git_threat ? Guards::Rules::kExceptStdGit : Guards::Rules::kAll;
    if (std::string why = guards_.Covering(change.path, change.after.type, rules); !why.empty())
      return "it is " + why;
    if (item.git_threat)
      return item.git_threat->empty() ? "" : std::string(kSteersGit) + ": " + *item.git_threat;
    if (change.after.exists() && llvm::StringRef(LeafOf(change.path)).equals_insensitive(".git") &&
        !(item.now.is_folder() && change.after.is_folder())) {
      return "it plants a git repository, whose config and hooks git would run";
    }
    return "";
  }

  std::string ThreatTogether(const Reviewed& item) {
    const std::string& root = set_.overlays[item.change->overlay].source;
    if (item.wanted.exists() && !IsFolder(ParentOf(item.path()))) return "";  // An obstacle.
    if (std::string why = ThreatToGit(item, root); !why.empty()) return why;
    return item.wanted.type == Type::kLink ? ThreatOfLink(item.path(), root) : "";
  }

  std::string Obstacle(const Reviewed& item) const {
    const std::string parent = ParentOf(item.path());
    if (item.wanted.exists() && !IsFolder(parent))
      return "the folder that holds it would not be there";
    if (item.now.is_folder() && !item.wanted.is_folder() && !IsEmptied(item.path()))
      return "the folder would still hold other files";
    if (struct stat status; ::faccessat(AT_FDCWD, parent.c_str(), W_OK, AT_EACCESS) != 0 &&
                            errno == EACCES && ::lstat(parent.c_str(), &status) == 0 &&
                            status.st_uid != ::geteuid()) {
      return "you may not write in the folder that holds it";
    }
    const auto broken = broken_units_.find(item.unit);
    if (broken == broken_units_.end()) return "";
    return "it belongs with " + Quoted(broken->second->path()) + ", which is refused";
  }

  Type TypeAt(const std::string& path, When when) const {
    if (when == When::kAfterwards) {
      if (const auto found = chosen_.find(path); found != chosen_.end())
        return found->second->wanted.type;
    }
    const std::optional<struct stat> status = ToOptional(StatusOf(path)).value_or(std::nullopt);
    if (!status) return Type::kAbsent;
    if (S_ISDIR(status->st_mode)) return Type::kFolder;
    return S_ISLNK(status->st_mode) ? Type::kLink : Type::kFile;
  }

  bool IsFolder(const std::string& path) const {
    return TypeAt(path, When::kAfterwards) == Type::kFolder;
  }

  bool IsEmptied(const std::string& folder) const {
    llvm::Expected<std::vector<FolderEntry>> entries = ListOwn(folder);
    if (!entries) return !llvm::errorToBool(entries.takeError());
    return std::ranges::all_of(*entries, [&](const FolderEntry& entry) {
      return TypeAt(ChildOf(folder, entry.name), When::kAfterwards) == Type::kAbsent;
    });
  }

  // git takes any folder with these for a repository, whatever its name.
  bool PassesForGitFolder(const std::string& folder, When when) {
    const auto [known, added] = git_folders_.try_emplace({folder, when});
    if (!added) return known->second;
    const auto has = [&](const char* name) {
      return TypeAt(ChildOf(folder, name), when) != Type::kAbsent;
    };
    return known->second = has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
  }

  // A submodule's or worktree's own folder, in a repository of the host. It must be wholly new,
  // because an earlier apply could have left hooks in a folder that was no repository yet.
  bool IsNewSubordinate(const std::string& folder) {
    return PassesForGitFolder(folder, When::kAfterwards) &&
           TypeAt(folder, When::kNow) == Type::kAbsent && IsInSubordinate(folder);
  }

  std::string ThreatToGit(const Reviewed& item, const std::string& root) {
    const std::string& path = item.change->path;
    if (!item.wanted.exists() && !PassesForGitFolder(ParentOf(path), When::kNow) &&
        LeafOf(ParentOf(path)) != "hooks") {
      return "";
    }
    const bool has_folder = item.now.is_folder() || item.wanted.type != Type::kFile;
    for (std::string folder = has_folder ? path : ParentOf(path);; folder = ParentOf(folder)) {
      const std::string within = enforcer::Rebase(path, folder, "/").substr(1);
      if (PassesForGitFolder(folder, When::kNow) || LeafOf(folder) == ".git" ||
          IsNewSubordinate(folder)) {
        if (folder != path && !item.git_threat &&
            (SteersGit(within) || item.wanted.type == Type::kLink))
          return kSteersGit;
      } else if (PassesForGitFolder(folder, When::kAfterwards)) {
        return "it plants a git repository, whose config and hooks git would run";
      }
      if (folder == root || folder == "/") return "";
    }
  }

  std::string ThreatOfLink(const std::string& path, const std::string& root) {
    const auto read_link =
        [&](const std::string& at) -> llvm::Expected<std::optional<std::string>> {
      if (TypeAt(at, When::kAfterwards) != Type::kLink) return std::nullopt;
      if (const auto found = chosen_.find(at); found != chosen_.end())
        return found->second->wanted.text;
      return enforcer::ReadLink(at);
    };
    llvm::Expected<enforcer::WalkedPath> walked = enforcer::Walk(path, read_link);
    if (!walked) return "it is a link that cannot be followed: " + toString(walked.takeError());
    const std::string& end = walked->real;
    const std::string lead = "it is a link to " + Quoted(end) + ", ";
    if (const std::string why = guards_.Covering(end, Type::kFile); !why.empty())
      return lead + "which is " + why;
    if (!IsWithin(end, root))
      return links_ == OutsideLinks::kAllow ? "" : lead + "outside the overlay";
    if ((end + "/").find("/.git/", root.size()) != std::string::npos)
      return lead + "inside a git repository's own folder";
    return "";
  }

  const ChangeSet& set_;
  const Guards& guards_;
  OutsideLinks links_;
  std::map<std::string, const Reviewed*> broken_units_;
  std::map<std::string, Reviewed*> chosen_;
  std::map<std::pair<std::string, When>, bool> git_folders_;
};

}  // namespace

void Judge(const ChangeSet& set, const Guards& guards, OutsideLinks links,
           std::vector<Reviewed>& items) {
  Reviewer(set, guards, links).Run(items);
}

}  // namespace cordon::overlay
