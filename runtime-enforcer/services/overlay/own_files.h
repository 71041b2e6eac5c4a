// Reaches the caller's own files whatever their modes. A workload may leave a file with mode 0, or
// one in a folder with mode 0, and only root could open those. These functions give the owner the
// missing rights for a moment, and then put the mode back. No path may pass through a link.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/folders.h"
#include "support/unique_fd.h"

namespace cordon::overlay {

// While it lives, the file has these owner's rights. It does nothing to another user's file.
class Widened {
 public:
  Widened(const UniqueFd& file, mode_t rights);
  Widened(const Widened&) = delete;
  Widened& operator=(const Widened&) = delete;
  ~Widened();

 private:
  int file_;
  std::optional<mode_t> mode_;  // To put back.
};

// The path by which a call that takes no O_PATH descriptor can reach `file`.
std::string PathOf(int file);

// For O_PATH or O_RDONLY. It leaves the cause of a failure in errno.
UniqueFd OpenOwn(const std::string& path, uint64_t flags);

// Of a link itself. Empty if nothing is there, or if the path passes through a link.
llvm::Expected<std::optional<struct stat>> StatusOf(const std::string& path);

llvm::Expected<std::vector<FolderEntry>> ListOwn(const std::string& folder);

// These two take a regular file, and nothing else.
llvm::Expected<UniqueFd> OpenContent(const std::string& path);
llvm::Expected<std::string> ReadContent(const std::string& path, size_t max_bytes);

// Copies a regular file to the open file `to`. `name` is for the error.
llvm::Error CopyContent(const std::string& from, const UniqueFd& to, const std::string& name);

// Gives `file` the user and group of `old`, as far as the caller may.
bool TakeOwner(const UniqueFd& file, const struct stat& old);

inline int64_t Nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace cordon::overlay
