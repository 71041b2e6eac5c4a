// Makes a file or a tree from the messages that copy it. It makes each name from its folder's
// descriptor, and follows no link. It sets no set-id bit, makes no special file and replaces none,
// and leaves the mode and the time of a folder that was already there.
//
// The messages must be in a valid order and hold valid names. TreeCheck sees to that for a
// sandbox's.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/protocols/files/file_draft.h"
#include "runtime-enforcer/protocols/files/file_protocol.h"

namespace cordon::enforcer::files {

// A link that came out of a sandbox has this fraction of a second in its time, so that a later copy
// knows not to follow it. A link cannot have an extended attribute.
inline constexpr long kPlantedLinkNanoseconds = 267'366'000;

class TreeWriter {
 public:
  // The host marks links, and never writes in place, which could change a file's other names.
  enum class Side { kHost, kSandbox };

  struct Listener {
    std::function<void(int error)> stored;  // Once for each regular file.
    std::function<void(Failure)> failed;    // Not for what lies in a folder that failed.
  };

  // The tree's root becomes `name` in `parent`. The umask applies to each mode.
  TreeWriter(UniqueFd parent, std::string name, Side side, Listener listener);

  void Add(const Entry& entry);
  void Add(const Data& data);
  void Add(Leave leave);
  void Add(const Failure& failure);

 private:
  struct Folder {
    UniqueFd fd;  // Invalid if it could not be made.
    std::string path;
    std::optional<FileStatus> status;  // Only if this copy made it.
    int error = 0;
  };

  int parent() const { return folders_.back().fd.get(); }
  // These work on `path_`, whose last name is `name_`. They return an errno, or 0.
  int MakeFolder(const FileStatus& status, Folder& folder);
  int WriteSmallFile(const Entry& entry);
  int OpenDraft(const Entry& entry);
  int MakeLink(const FileStatus& status);
  int MakeHardLink(const std::string& earlier);
  int CheckReplaceable() const;
  int TakeName(const std::string& draft, int error) const;
  void NoteInode(int file);
  void EndFile(int error);
  void Report(Failure::Step step, int error) const;

  std::string root_name_;
  Side side_;
  Listener listener_;
  std::vector<Folder> folders_;  // The first holds the root.
  std::string name_;
  std::string path_;
  bool is_in_file_ = false;
  timespec modified_{};
  std::optional<FileDraft> draft_;
  std::set<std::string> made_;  // The folders, since an archive may come back to one.
  std::map<std::string, std::pair<dev_t, ino_t>> linkable_;
};

}  // namespace cordon::enforcer::files
