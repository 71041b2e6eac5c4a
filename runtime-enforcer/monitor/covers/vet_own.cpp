// The part of LiveCovers that decides which covered names are the workload's own, and which of
// those may stay when the run ends.
#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/monitor/covers/live_covers.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {

// Decides by the links and folders that the search passed to reach the match.
llvm::Expected<bool> LiveCovers::TakeIfOwn(const SearchHit& hit, const Cover& rule) {
  if (hit.closed && own_.HasMade(hit.path.real)) return own_.has_closed_folder = true;
  for (const std::string& link : hit.path.links) {
    if (!own_.links.contains(link) && !own_.HasBrought(link, *names_)) continue;
    own_.links.insert(link);
    // What a link leads to is no secret because the workload has given it such a name.
    if (rule.kind == Cover::Kind::kHide) return true;
    const bool is_git = rule.origin.file == kGitPolicyFile;
    CORDON_TRY(Adopt({.kind = KindOf(rule), .target = link, .origin = rule.origin},
                     !is_git && own_.HasMade(ParentOf(link))));
    return true;
  }
  return false;
}

llvm::Expected<bool> LiveCovers::TakeIfOwn(const MountStep& cover) {
  const std::string& path = cover.target;
  const std::string on_host = names_->OnHost(path);
  const GitFile git_file = GitFileOf(cover);
  const auto known = own_.names.find(path);
  const bool was_own = known != own_.names.end();
  if (const auto above = FindAtOrAbove(own_.names, ParentOf(path));
      above != own_.names.end() && above->second.cover.Hides()) {
    return true;
  }
  bool may_stay = was_own && known->second.may_stay;
  bool is_own = was_own && (known->second.awaited || known->second.inode == InodeOf(on_host));
  if (!is_own && own_.HasBrought(path, *names_)) {
    is_own = true;
    may_stay = cover.Hides() || git_file != GitFile::kNone || own_.HasMade(names_->At(path).anchor);
  }
  // A thread can change a path after the gate has read it. To win that race it has to try, and the
  // gate sees some of its tries.
  if (!is_own && !cover.Hides() && !ever_covered_.contains(path) && calls_.write.MayBeUnderWay() &&
      (was_own || calls_.unseen_write.MayBeUnderWay() || calls_.refused[path].MayBeUnderWay())) {
    is_own = git_file == GitFile::kNone || !git().Of(git_file, on_host).empty();
    may_stay = false;
  }
  if (is_own) CORDON_TRY(Adopt(cover, may_stay));
  if (!is_own && was_own) own_.names.erase(path);
  return is_own;
}

llvm::Error LiveCovers::Adopt(const MountStep& cover, bool may_stay) {
  const std::string on_host = names_->OnHost(cover.target);
  OwnName& name = own_.names[cover.target];
  name.cover = cover;
  name.may_stay = may_stay;
  name.awaited = false;
  name.inode = InodeOf(on_host);
  if (!cover.is_folder && !ended_) {
    watch_.AddFolder(ParentOf(on_host), FolderWatch::Depth::kClosely);
    watch_.AddFile(on_host);
  }
  return Vet(cover.target);
}

llvm::Error LiveCovers::Vet(const std::string& path) {
  OwnName& name = own_.names.at(path);
  const std::string on_host = names_->OnHost(path);
  if (name.cover.Hides() || InodeOf(on_host) == 0) return llvm::Error::success();
  const GitFile git_file = GitFileOf(name.cover);
  std::string why = "it is protected";
  if (git_file != GitFile::kNone && name.may_stay) {
    const std::optional<std::string> text =
        git_file == GitFile::kConfig ? ReadPlainFile(on_host) : std::nullopt;
    // At the end, because what its paths lead to may have changed.
    if (text && text == name.vetted && !ended_) return llvm::Error::success();
    why = git().Of(git_file, on_host);
    if (why.empty()) name.vetted = text;
    // A config that is half written is no danger, because git stops at it.
    if (why.empty() || (!ended_ && why == kUnreadableConfig)) return llvm::Error::success();
  } else if (name.may_stay && (!ended_ || IsCopyOfProtected(path))) {
    return llvm::Error::success();
  }
  const MountStep cover = std::move(name.cover);
  own_.names.erase(path);
  return SetAsideAndTell(cover, on_host, why);
}

// Whether it is an exact copy of a protected file, as the tracked files in a new worktree are.
bool LiveCovers::IsCopyOfProtected(const std::string& path) const {
  const std::string anchor = names_->At(path).anchor;
  return !anchor.empty() && std::ranges::any_of(names_->placed(), [&](const auto& entry) {
    return !entry.second.Hides() && entry.first.ends_with(path.substr(anchor.size())) &&
           IsCopyOf(names_->OnHost(path), names_->OnHost(entry.first));
  });
}

llvm::Error LiveCovers::SetAsideAndTell(const MountStep& cover, const std::string& on_host,
                                        const std::string& why) {
  CORDON_ASSIGN(const std::string other, SetAside(on_host));
  summary_ += SummaryStart(cover) + " was made by the workload, and " + why +
              ", so it was renamed to " + Quoted(other) + "\n";
  return Journal(cover, "set-aside");
}

// Makes the workload's folders searchable again, so that mode 0 cannot hide a protected name.
void LiveCovers::OpenOwnFolders() {
  std::vector<std::string> folders;
  folders.reserve(own_.folders.size());
  for (const std::string& folder : own_.folders) folders.push_back(names_->OnHost(folder));
  while (!folders.empty()) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    const UniqueFd path = OpenStrictly(AT_FDCWD, folder.c_str(), O_PATH | O_DIRECTORY);
    struct stat status;
    if (!path || ::fstat(path.get(), &status) != 0) continue;
    if (constexpr mode_t kSearch = S_IRUSR | S_IXUSR; (status.st_mode & kSearch) != kSearch)
      ::chmod(("/proc/self/fd/" + std::to_string(path.get())).c_str(), status.st_mode | kSearch);
    for (const FolderEntry& entry :
         ToOptional(ListFolder(folder)).value_or(std::vector<FolderEntry>())) {
      if (entry.type == DT_DIR) folders.push_back(ChildOf(folder, entry.name));
    }
  }
}

llvm::Error LiveCovers::VetAll() {
  llvm::Error error = llvm::Error::success();
  std::vector<std::string> paths;
  paths.reserve(own_.names.size());
  for (const auto& [path, name] : own_.names) paths.push_back(path);
  for (const std::string& path : paths) error = llvm::joinErrors(std::move(error), Vet(path));
  for (const auto& [path, cover] : appeared_) {
    const GitFile git_file = GitFileOf(cover);
    const std::string on_host = names_->OnHost(path);
    if (InodeOf(on_host) == 0 ||
        (git_file != GitFile::kNone && git().Of(git_file, on_host).empty()))
      continue;
    summary_ +=
        SummaryStart(cover) +
        " is protected, and was created during the run; if you did not create it, check it\n";
  }
  if (!git_rule_) return error;
  for (const auto& [on_host, why] : leftovers_.Find(git())) {
    const std::vector<std::string> inside = PathsOf(on_host);
    if (inside.empty()) continue;
    error = llvm::joinErrors(
        std::move(error),
        SetAsideAndTell({.target = inside.front(), .origin = *git_rule_}, on_host, why));
  }
  return error;
}

}  // namespace cordon::enforcer
