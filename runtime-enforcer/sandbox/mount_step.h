// One step in building the sandbox's root.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/origin.h"
#include "support/error.h"

namespace cordon::enforcer {

// A folder cannot be renamed while it is a mount point anywhere in the namespace. Pinned folders
// are stacked here, under a last cover, so that a rename into or out of one crosses no mount.
inline constexpr const char* kPinStack = "/proc/fs";

// Within FileSources::layers. If it has an overlay's source beneath it, by its absolute path, that
// folder lies over the host's.
inline constexpr const char* kStandInLayer = "launch/stand-ins";

// The most folders in MountStep::saved_layers. The kernel takes all their names in 256 bytes.
inline constexpr size_t kMaxSavedLayers = 10;

struct MountStep;

// Real host folders that were made ready for a run's `root` and `overlay`.
struct FileSources {
  std::optional<Setting<std::string>> root;
  std::string layers;  // Init makes N/upper and N/work here for the Nth overlay, counted from 0.
  // Targets of mounts that are only to be listed in mountinfo. An empty folder lies over each.
  std::vector<std::string> only_listed;
  // If set, it gets the resolved steps, before any cover. It may add to them, or refuse them.
  std::function<llvm::Error(std::vector<MountStep>&)> amend;
};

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
  std::string size;  // A tmpfs's or an overlay's, in bytes.
  std::string inodes;
  std::string mode = "0755";
  std::string layers;    // For a kBind that is an `overlay`: the folder that takes its writes.
  bool is_root = false;  // For the kBind that is the policy's `root`.
  bool is_kept = false;  // For a kBind that is a `keep`, whose source is in the store.
  // The target is made only in a tmpfs of the sandbox, never among the host's files.
  bool make_target = false;
  std::vector<std::string> make_folders;
  bool in_root_layer = false;  // The target is made in a layer of stubs over the `root`.
  bool unmounted = false;      // A kFile or kSkeleton that is simply made in a read-only parent.
  bool as_device = false;      // A kHide of a file, by a device that cannot be opened.
  bool buried = false;         // Beneath a hidden folder.
  Origin origin;
  // For an `overlay` or a kTmpfs: the folders of a snapshot that it starts with, the top one first.
  std::vector<std::string> saved_layers;
  // For a kTmpfs that a snapshot can hold: the socket to which init sends the folder that takes its
  // writes.
  int saver = -1;

  bool ShowsHostFiles() const { return kind <= Kind::kSocket; }
  bool IsSystem() const { return is_root || (IsBuiltIn(origin) && !writable); }
  bool Hides() const { return kind == Kind::kHide; }
  bool IsCover() const { return kind >= Kind::kPin; }

  // A kHide of a file may show `source` in the file's place, with one of these modes.
  bool ShowsContent() const { return kind == Kind::kHide && (mode == "0444" || mode == "0555"); }
};

}  // namespace cordon::enforcer
