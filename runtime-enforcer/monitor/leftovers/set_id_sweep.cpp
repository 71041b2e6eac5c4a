#include "runtime-enforcer/monitor/leftovers/set_id_sweep.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>
#include <tuple>

#include "support/paths.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

class Sweep {
 public:
  explicit Sweep(timespec start) : start_(start) {}

  llvm::Error Visit(int parent, const char* name, const std::string& path) {
    struct stat status;
    if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        (!S_ISDIR(status.st_mode) && !IsSuspect(status)))
      return llvm::Error::success();
    // From here on by descriptor, because another run may still be changing these folders.
    const UniqueFd file(::openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!file) return errno == ENOENT ? llvm::Error::success() : SysError(kDoing, path);
    if (::fstat(file.get(), &status) != 0) return SysError(kDoing, path);
    const std::string handle = "/proc/self/fd/" + std::to_string(file.get());
    if (S_ISDIR(status.st_mode)) return VisitFolder(handle, status, path);
    if (!IsSuspect(status)) return llvm::Error::success();
    if (::chmod(handle.c_str(), status.st_mode & ALLPERMS & ~(S_ISUID | S_ISGID)) != 0)
      return SysError("take the set-id bits from", path);
    found.push_back(path);
    return llvm::Error::success();
  }

  std::vector<std::string> found;

 private:
  static constexpr const char* kDoing = "look for set-id files in";

  bool IsRecentAndOwn(const struct stat& status) const {
    return status.st_uid == ::geteuid() &&
           std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) >=
               std::tie(start_.tv_sec, start_.tv_nsec);
  }

  bool IsSuspect(const struct stat& status) const {
    return S_ISREG(status.st_mode) && (status.st_mode & (S_ISUID | S_ISGID)) != 0 &&
           IsRecentAndOwn(status);
  }

  // A folder that the workload closed is opened for the visit.
  llvm::Error VisitFolder(const std::string& handle, const struct stat& status,
                          const std::string& path) {
    const mode_t mode = status.st_mode & ALLPERMS;
    const mode_t open = mode | S_IRUSR | S_IXUSR;
    const bool opened =
        mode != open && IsRecentAndOwn(status) && ::chmod(handle.c_str(), open) == 0;
    llvm::Error error = VisitEntries(handle, path);
    if (opened) ::chmod(handle.c_str(), mode);
    return error;
  }

  llvm::Error VisitEntries(const std::string& handle, const std::string& path) {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(handle.c_str()), ::closedir);
    if (!folder) return errno == EACCES ? llvm::Error::success() : SysError(kDoing, path);
    llvm::Error errors = llvm::Error::success();
    while (const dirent* const entry = ::readdir(folder.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      errors = llvm::joinErrors(std::move(errors), Visit(::dirfd(folder.get()), entry->d_name,
                                                         ChildOf(path, entry->d_name)));
    }
    return errors;
  }

  timespec start_;
};

}  // namespace

llvm::Expected<std::vector<std::string>> SweepSetIdFiles(const std::vector<std::string>& roots,
                                                         timespec start) {
  Sweep sweep(start);
  llvm::Error errors = llvm::Error::success();
  for (const std::string& root : roots)
    errors = llvm::joinErrors(std::move(errors), sweep.Visit(AT_FDCWD, root.c_str(), root));
  if (errors) return errors;
  return std::move(sweep.found);
}

}  // namespace cordon::enforcer
