#include "runtime-enforcer/services/overlay/review.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/policy/glob.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

namespace fs = std::filesystem;
using enforcer::ChildOf;
using enforcer::LeafOf;
using enforcer::ParentOf;
using Type = FileState::Type;

// The workload sets no set-id or sticky bit, and grants no right that the umask withholds.
FileState WithSafeMode(FileState state, const FileState& now, mode_t mask) {
  if (state.type != Type::kFile && !state.is_folder()) return state;
  const mode_t old = now.type == state.type ? now.mode : 0;
  state.mode &= ACCESSPERMS & (old | ~mask);
  if (state.is_folder()) state.mode |= old & ~ACCESSPERMS;
  return state;
}

// What git reads from its folder to choose programs to run, or another folder to read them from.
bool SteersGit(llvm::StringRef within) {
  const std::string first = within.split('/').first.lower();
  return first == "config" || first == "config.worktree" || first == "hooks" ||
         first == "commondir" || first == "gitdir" || first == "rebase-merge" ||
         first == "sequencer" || within.equals_insensitive("objects/info/alternates");
}

// Whether the pattern names something beneath `path`. Its `**` follows no link, so does not count.
bool LeadsThrough(const PathGlob& pattern, const std::string& path) {
  const std::string name = LeafOf(path);
  for (auto last = pattern.begin(); last != pattern.end(); ++last) {
    if (!last->IsAnyDepth() && last->Matches(name) &&
        MatchedDepths({pattern.begin(), last + 1}, path).back()) {
      return true;
    }
  }
  return false;
}

class Reviewer {
 public:
  Reviewer(const ChangeSet& set, OutsideLinks links) : set_(set), links_(links) {}

  llvm::Error Run(std::vector<Reviewed>& items) {
    for (const Guard& guard : set_.guards) {
      const fs::path text = fs::path(EscapeGlob(guard.folder)) / guard.glob;
      std::optional<PathGlob> pattern = ParsePathGlob(text.lexically_normal().string());
      if (!pattern) return MakeError("the run's pattern " + Quoted(guard.glob) + " is damaged");
      const std::string last = pattern->empty() ? "" : pattern->back().Literal().value_or("");
      guards_.push_back({&guard, std::move(*pattern), last});
    }
    for (Reviewed& item : items) {
      if (item.done) continue;
      item.refusal = Alone(item);
      if (item.refusal.empty() && !chosen_.emplace(item.change->path, &item).second)
        item.refusal = "another overlay of the run changed it too";
    }
    // Leaving one change out can make another unsafe or impossible.
    for (size_t before = 0; before != chosen_.size();) {
      before = chosen_.size();
      git_folders_.clear();
      for (const auto& [path, item] : chosen_) item->refusal = Together(*item);
      std::erase_if(chosen_, [](const auto& entry) { return !entry.second->refusal.empty(); });
    }
    return llvm::Error::success();
  }

 private:
  enum class When { kNow, kAfterwards };

  struct ParsedGuard {
    const Guard* guard;
    PathGlob pattern;
    std::string last_name;  // If it has no wildcard. It rules out most paths at once.
  };

  std::string Alone(const Reviewed& item) const {
    const Change& change = *item.change;
    if (change.after.type == Type::kOther) return "it is " + change.after.text;
    if (std::string why = Guarded(change.path, change.after.type); !why.empty())
      return "it is " + why;
    if (change.after.exists() && llvm::StringRef(LeafOf(change.path)).equals_insensitive(".git") &&
        !(item.now.is_folder() && change.after.is_folder())) {
      return "it plants a git repository, whose config and hooks git would run";
    }
    // An apply that was cut off may have removed a folder and not yet put a file in its place.
    const bool half_done = !item.now.exists() && change.before.exists() &&
                           change.before.is_folder() != change.after.is_folder();
    if (item.now != change.before && !half_done) return "it has changed on the host since the run";
    if (change.raced && item.now.exists()) return "it changed on the host during the run";
    return "";
  }

  std::string Together(const Reviewed& item) {
    const std::string& path = item.change->path;
    const std::string& root = set_.overlays[item.change->overlay].source;
    if (const std::string parent = ParentOf(path); item.wanted.exists() && !IsFolder(parent))
      return "the folder that holds it would not be there";
    if (item.now.is_folder() && !item.wanted.is_folder() && !IsEmptied(path))
      return "the folder would still hold other files";
    if (std::string why = ThreatToGit(item, root); !why.empty()) return why;
    return item.wanted.type == Type::kLink ? ThreatOfLink(path, root) : "";
  }

  // "hidden by FILE:LINE" or the like, if any mount shows the path under a rule's pattern.
  std::string Guarded(const std::string& path, Type type) const {
    std::vector<std::string> names = {path};
    for (const View& view : set_.views) {
      if (IsWithin(path, view.source) && view.source != view.target)
        names.push_back(enforcer::Rebase(path, view.source, view.target));
    }
    for (const auto& [guard, pattern, last_name] : guards_) {
      for (const std::string& name : names) {
        const bool covered = name.find(last_name) != std::string::npos &&
                             llvm::is_contained(MatchedDepths(pattern, name), true);
        if (!covered && (type != Type::kLink || !LeadsThrough(pattern, name))) continue;
        return std::string(covered ? "" : "a link on the way to what is ") +
               (guard->verb == "hide" ? "hidden by " : "protected by ") + Printable(guard->rule);
      }
    }
    return "";
  }

  Type TypeAt(const std::string& path, When when) const {
    if (when == When::kAfterwards) {
      if (const auto found = chosen_.find(path); found != chosen_.end())
        return found->second->wanted.type;
    }
    const UniqueFd fd = enforcer::OpenStrictly(AT_FDCWD, path.c_str(), O_PATH | O_NOFOLLOW);
    struct stat status;
    if (!fd || ::fstat(fd.get(), &status) != 0) return Type::kAbsent;
    if (S_ISDIR(status.st_mode)) return Type::kFolder;
    return S_ISLNK(status.st_mode) ? Type::kLink : Type::kFile;
  }

  bool IsFolder(const std::string& path) const {
    return TypeAt(path, When::kAfterwards) == Type::kFolder;
  }

  bool IsEmptied(const std::string& folder) const {
    llvm::Expected<std::vector<enforcer::FolderEntry>> entries = enforcer::ListFolder(folder);
    if (!entries) return !llvm::errorToBool(entries.takeError());
    return std::ranges::all_of(*entries, [&](const enforcer::FolderEntry& entry) {
      return TypeAt(ChildOf(folder, entry.name), When::kAfterwards) == Type::kAbsent;
    });
  }

  // git takes any folder with these for a repository, whatever its name.
  bool IsGitFolder(const std::string& folder, When when) {
    const auto [known, added] = git_folders_.try_emplace({folder, when});
    if (!added) return known->second;
    const auto has = [&](const char* name) {
      return TypeAt(ChildOf(folder, name), when) != Type::kAbsent;
    };
    return known->second = has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
  }

  std::string ThreatToGit(const Reviewed& item, const std::string& root) {
    const std::string& path = item.change->path;
    if (!item.wanted.exists() && !IsGitFolder(ParentOf(path), When::kNow) &&
        LeafOf(ParentOf(path)) != "hooks") {
      return "";
    }
    for (std::string folder = path;; folder = ParentOf(folder)) {
      const std::string within = enforcer::Rebase(path, folder, "/").substr(1);
      if (IsGitFolder(folder, When::kNow) || LeafOf(folder) == ".git") {
        if (folder != path && (SteersGit(within) || item.wanted.type == Type::kLink))
          return "it changes a git repository's config or hooks, which git would run";
      } else if (IsGitFolder(folder, When::kAfterwards)) {
        return "it plants a git repository, whose config and hooks git would run";
      }
      if (folder == root) return "";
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
    if (const std::string why = Guarded(end, Type::kFile); !why.empty())
      return lead + "which is " + why;
    if (!IsWithin(end, root))
      return links_ == OutsideLinks::kAllow ? "" : lead + "outside the overlay";
    if ((end + "/").find("/.git/", root.size()) != std::string::npos)
      return lead + "inside a git repository's own folder";
    return "";
  }

  const ChangeSet& set_;
  OutsideLinks links_;
  std::vector<ParsedGuard> guards_;
  std::map<std::string, Reviewed*> chosen_;
  std::map<std::pair<std::string, When>, bool> git_folders_;
};

}  // namespace

bool Selection::Includes(const std::string& path) const {
  const auto holds = [&](const std::string& folder) { return IsWithin(path, folder); };
  return (only.empty() || std::ranges::any_of(only, holds)) && std::ranges::none_of(except, holds);
}

llvm::Expected<std::vector<Reviewed>> Review(const ChangeSet& set, const Selection& selection,
                                             OutsideLinks links) {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  std::vector<Reviewed> items;
  for (const Change& change : set.changes) {
    const bool is_new_folder = change.after.is_folder() && !change.before.is_folder();
    const bool on_the_way =
        is_new_folder && std::ranges::any_of(selection.only, [&](const std::string& path) {
          return IsWithin(path, change.path) && selection.Includes(path);
        });
    if (!on_the_way && !selection.Includes(change.path)) continue;
    Reviewed& item = items.emplace_back(Reviewed{&change});
    CORDON_ASSIGN(item.now, StateOf(change.path));
    item.wanted = WithSafeMode(change.after, change.before, mask);
    item.done = item.now == item.wanted || (is_new_folder && item.now.is_folder());
  }
  CORDON_TRY(Reviewer(set, links).Run(items));
  return items;
}

}  // namespace cordon::overlay
