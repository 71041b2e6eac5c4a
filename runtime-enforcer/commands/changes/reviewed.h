// One of a run's changes, and what a review has found out about it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// Content of more than this is not compared by lines.
inline constexpr size_t kMaxTextBytes = size_t{16} << 20;

// Host paths, each with all that is beneath it.
struct Selection {
  bool Includes(const std::string& path) const;

  std::vector<std::string> only;  // Empty for all.
  std::vector<std::string> except;
};

// How a change reaches the host.
enum class Route {
  kFile,    // It is copied.
  kGit,     // It is git's own file. What it means is brought over through git.
  kBranch,  // A commit has it, and that commit goes on a branch which is not checked out.
  kNone,    // It removes a folder in which the host has since put files, so the folder stays.
};

struct Reviewed {
  const std::string& path() const { return change->path; }
  bool IsWaiting() const { return !done && route == Route::kFile; }
  bool IsChosen() const { return IsWaiting() && selected && refusal.empty(); }

  const Change* change = nullptr;
  FileState now;     // The host's.
  FileState wanted;  // The change's `after` with a safe mode, or the result of a merge.
  bool selected = true;
  bool done = false;
  Route route = Route::kFile;
  std::string conflict;  // Why the host's own state stands in the way, if it does.
  std::string unit;      // Changes that have the same one are applied together or not at all.
  std::string refusal;   // Empty if there is none.
  bool unsafe = false;   // It is refused for what it is, whatever the host has.
  // Set for one of git's own files that was judged by its content. Empty if that is harmless.
  std::optional<std::string> git_threat;
  std::optional<std::string> merged;  // The content to write, if that is not the copy's.
  std::optional<std::string> parent;  // For kBranch, the content before the commits.
  std::string ignored;                // The outermost path above it, or its own, that git ignores.
};

// Each of the set's changes beside the host's file of today, in the set's order. The new folders
// above a selected change are selected too.
std::vector<Reviewed> Compare(const ChangeSet& set, const Selection& selection);

// The first item at or after `path`, or the end.
std::vector<Reviewed>::iterator FirstFrom(std::vector<Reviewed>& items, const std::string& path);
// Null if the run did not change `path`.
Reviewed* FindItem(std::vector<Reviewed>& items, const std::string& path);

}  // namespace cordon::overlay
