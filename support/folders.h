// Lists, removes and makes folders. Someone else may have chosen their content, so nothing here
// follows a symbolic link inside them.
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "support/error.h"
#include "support/paths.h"
#include "support/unique_fd.h"

namespace cordon {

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

// A new folder with mode 0700. The destructor removes it and all that is in it.
class TemporaryFolder {
 public:
  // The folder's name is `prefix` and six random characters.
  static llvm::Expected<TemporaryFolder> Make(const std::string& parent, const std::string& prefix);

  TemporaryFolder() = default;
  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(other.Keep()) {}
  TemporaryFolder& operator=(TemporaryFolder&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

  // Releases the folder without removing it, for example after it was renamed. Returns its path.
  std::string Keep() { return std::exchange(path_, {}); }

 private:
  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

// The real path of $TMPDIR, or of `otherwise` if that variable is not an absolute path.
std::string TemporaryRoot(const char* otherwise = "/tmp");

// The errno of a SysError, which it consumes. 0 for a success.
int ErrnoOf(llvm::Error error);

}  // namespace cordon
