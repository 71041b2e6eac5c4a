#include "runtime-enforcer/commands/changes/git_folder.h"

#include <initializer_list>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/services/overlay/git_refs.h"
#include "support/folders.h"

namespace cordon::overlay {

GitPart PartOf(std::string_view name) {
  const std::string_view first = name.substr(0, name.find('/'));
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return llvm::is_contained(names, first);
  };
  if (name == "objects/info/alternates") return GitPart::kOther;
  if (is_one_of({"objects", "refs", "logs", "packed-refs", "HEAD", "index", "ORIG_HEAD",
                 "FETCH_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG", "TAG_EDITMSG", "gc.log",
                 "gc.pid"}) ||
      name == "info/refs" || first.starts_with("sharedindex.") || first.ends_with(".lock")) {
    return GitPart::kData;
  }
  if (is_one_of({"CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "SQUASH_MSG", "rebase-apply",
                 "rebase-merge", "sequencer"}) ||
      first.starts_with("MERGE_") || first.starts_with("BISECT_")) {
    return GitPart::kOperation;
  }
  if (first == "worktrees") return GitPart::kWorktree;
  return first == "lfs" || first == "modules" ? GitPart::kCache : GitPart::kOther;
}

std::string GitFolderAbove(const std::string& path) {
  std::string folder = path;
  while (folder.find("/.git/") != std::string::npos) {
    folder = ParentOf(folder);
    if (IsGitFolder(folder)) return folder;
  }
  return "";
}

bool IsInSubordinate(const std::string& path) {
  const std::string folder = GitFolderAbove(path);
  return !folder.empty() &&
         (path.starts_with(folder + "/modules/") || path.starts_with(folder + "/worktrees/"));
}

}  // namespace cordon::overlay
