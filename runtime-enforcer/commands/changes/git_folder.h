// What each file in a repository's own folder is for.
#pragma once

#include <string>
#include <string_view>

namespace cordon::overlay {

enum class GitPart {
  kData,       // Objects, references, logs, the index and scraps. They are never copied.
  kOperation,  // A merge, rebase or the like that is under way. It belongs with HEAD and the index.
  kWorktree,   // Of a linked working tree.
  kCache,      // Large files and new submodules, which nobody reviews.
  kOther,
};

// `name` is relative to the repository's folder.
GitPart PartOf(std::string_view name);

// The folder of the host's innermost repository or submodule that holds `path`, or "".
std::string GitFolderAbove(const std::string& path);

// Whether `path` is beneath the `modules` or `worktrees` folder of one of the host's repositories.
bool IsInSubordinate(const std::string& path);

}  // namespace cordon::overlay
