// Folders whose content someone else chose. No path here may pass through a symbolic link.
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// openat2, with O_CLOEXEC. It does not allocate, and leaves the cause of a failure in errno.
UniqueFd OpenStrictly(int base, const char* path, uint64_t flags,
                      uint64_t resolve = RESOLVE_NO_SYMLINKS);

struct FolderEntry {
  std::string name;
  unsigned char type = 0;  // DT_DIR, DT_LNK and so on; never DT_UNKNOWN.
};

// Sorted by name, without `.` and `..`.
llvm::Expected<std::vector<FolderEntry>> ListFolder(const std::string& path, int base = AT_FDCWD);

// Removes a file or a folder of any depth, whatever its modes. An absent one is no error.
llvm::Error RemoveTree(const std::string& path, int base = AT_FDCWD);

// Of an absolute, normalised path. The root is its own parent.
std::string ParentOf(const std::string& path);
std::string LeafOf(const std::string& path);
std::string ChildOf(const std::string& folder, const std::string& name);

// The errno of a SysError, which it consumes. 0 for a success.
int ErrnoOf(llvm::Error error);

}  // namespace cordon::enforcer
