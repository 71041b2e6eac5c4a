// One step in building the sandbox's root.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/origin.h"

namespace cordon::enforcer {

// A folder cannot be renamed while it is a mount point anywhere in the namespace. Pinned folders
// are stacked here, under a last cover, so that a rename into or out of one crosses no mount.
inline constexpr const char* kPinStack = "/proc/fs";

struct MountStep {
  enum class Kind {
    // Something new at the target.
    kBind,
    kDevice,
    kSocket,
    kFile,
    kTmpfs,
    kSkeleton,  // A tmpfs that holds mount points, and is read-only once they are made.
    kProc,
    kDevpts,
    kSymlink,
    // A cover over what is already there.
    kPin,  // Cannot be renamed or removed.
    kProtect,
    kHide,
  };

  Kind kind = Kind::kBind;
  std::string source;  // A real host path, a link's text, or a file's content.
  std::string target;  // Absolute, inside the sandbox.
  bool is_folder = true;
  bool writable = false;
  bool noexec = false;
  std::string size;  // A tmpfs's, in bytes.
  std::string mode = "0755";
  // The target is made only in a tmpfs of the sandbox, never among the host's files.
  bool make_target = false;
  std::vector<std::string> make_folders;
  bool buried = false;  // Beneath a hidden folder.
  Origin origin;

  bool ShowsHostFiles() const { return kind <= Kind::kSocket; }
  bool IsCover() const { return kind >= Kind::kPin; }
};

}  // namespace cordon::enforcer
