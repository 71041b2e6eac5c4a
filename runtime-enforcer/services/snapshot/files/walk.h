// Lists and hashes a folder that a workload has filled. It follows no link and opens no pipe, and
// the work is bounded by the space that the workload used. What no layer can hold is an error.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/services/snapshot/files/tree.h"
#include "support/error.h"

namespace cordon::snapshot {

// The files that one walk has read, so that the next reads only those that may have changed.
struct KnownFile {
  struct Stamp {
    uint64_t inode = 0;
    int64_t changed = 0;
    int64_t accessed = 0;

    bool operator==(const Stamp&) const = default;
  };

  Stamp stamp;
  Entry entry;
};
using KnownFiles = std::map<std::string, KnownFile>;

struct WalkOptions {
  std::string name;       // The folder's path as the user knows it.
  bool is_layer = false;  // Whether overlayfs's marks for removals and opaque folders are meant.
  // A write through a mapping of a tmpfs changes no time, so there each access counts as a change.
  bool is_in_memory = false;
  bool is_changing = false;            // What vanishes during the walk is then left out.
  std::set<std::string> mount_points;  // These are left out, with any folder that is only for them.
  KnownFiles* known = nullptr;         // The walk uses these, and then replaces them.
};

llvm::Expected<Tree> Walk(int folder, const WalkOptions& options);

// Lets this process read and write its user's own files, whatever their modes. Where the host does
// not allow that, the modes still hold. Call it only in a child.
void OverrideOwnModes();

// Runs `body` in a child that has called OverrideOwnModes.
llvm::Error AsOwner(llvm::function_ref<llvm::Error()> body);

}  // namespace cordon::snapshot
