// What the workload has made itself, as far as its stopped calls tell. inotify says that a name has
// appeared, and this says whose it is.
//
// A clone, a new worktree or an unpacked archive brings covered names with it, so the workload may
// make them in a folder of its own. They get no mount. A hidden one stays the workload's until the
// host writes to it, and a protected one is set aside before the user's tools could run it.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>

#include "runtime-enforcer/sandbox/cover_names.h"

namespace cordon::enforcer {

struct OwnName {
  MountStep cover;
  bool may_stay = true;  // Until the run ends.
  bool awaited = false;  // A call is about to make it.
  ino_t inode = 0;
  int writers = 0;                    // Opens for writing that have not been seen to close.
  std::optional<std::string> vetted;  // A git config's text, when it was last found safe.
};

// All paths are the workload's.
struct OwnNames {
  std::map<std::string, OwnName, std::less<>> names;
  std::set<std::string, std::less<>> folders;  // The outermost of those that it made.
  // Folders that a call is about to rename to these paths. What is in them comes along.
  std::map<std::string, ino_t, std::less<>> arriving;
  std::set<std::string, std::less<>> links;    // Symbolic links on the way of a pattern.
  std::set<std::string, std::less<>> removed;  // Hidden files that it has removed from an overlay.
  bool has_closed_folder = false;              // One that could not be searched.

  bool HasMade(const std::string& folder) const {
    return FindAtOrAbove(folders, folder) != folders.end();
  }
  void NoteFolder(const std::string& folder) {
    if (!HasMade(folder)) folders.insert(folder);
  }
  // Whether `path` came with a folder that the workload has just renamed.
  bool HasBrought(const std::string& path, const CoverNames& covers) const;
  // `path` has gone, with all that was in it. What a call is about to make there is still awaited.
  void Forget(const std::string& path);
};

// 0 if nothing is there.
ino_t InodeOf(const std::string& on_host);

// Whether each file at or beneath `copy` is, byte for byte, at the same place under `original`.
bool IsCopyOf(const std::string& copy, const std::string& original);

// Renames a file or folder of the host to a name that no tool looks for, and returns that name.
llvm::Expected<std::string> SetAside(const std::string& on_host);

}  // namespace cordon::enforcer
