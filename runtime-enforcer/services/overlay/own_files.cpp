#include "runtime-enforcer/services/overlay/own_files.h"

#include <sys/sendfile.h>

#include <array>

#include "support/text.h"

namespace cordon::overlay {

Widened::Widened(const UniqueFd& file, mode_t rights) : file_(file.get()) {
  const int error = errno;
  struct stat status;
  if (::fstat(file_, &status) == 0 && (status.st_mode & rights) != rights &&
      status.st_uid == ::geteuid() && status.st_uid != 0 &&
      ::chmod(PathOf(file_).c_str(), (status.st_mode & ALLPERMS) | rights) == 0) {
    mode_ = status.st_mode & ALLPERMS;
  }
  errno = error;
}

Widened::~Widened() {
  if (!mode_) return;
  const int error = errno;
  ::chmod(PathOf(file_).c_str(), *mode_);
  errno = error;
}

std::string PathOf(int file) { return "/proc/self/fd/" + std::to_string(file); }

UniqueFd OpenOwn(const std::string& path, uint64_t flags) {
  UniqueFd file = OpenStrictly(AT_FDCWD, path.c_str(), flags);
  if (file || errno != EACCES || path == "/") return file;
  const UniqueFd parent = OpenOwn(ParentOf(path), O_PATH | O_DIRECTORY);
  if (!parent) return {};
  const Widened searchable(parent, S_IXUSR);
  const std::string leaf = LeafOf(path);
  if ((flags & O_PATH) != 0) return OpenStrictly(parent.get(), leaf.c_str(), flags);
  const UniqueFd place = OpenStrictly(parent.get(), leaf.c_str(), O_PATH);
  if (!place) return {};
  const Widened readable(place, S_IRUSR);
  return OpenStrictly(parent.get(), leaf.c_str(), flags);
}

llvm::Expected<std::optional<struct stat>> StatusOf(const std::string& path) {
  const UniqueFd file = OpenOwn(path, O_PATH | O_NOFOLLOW);
  if (struct stat status; file && ::fstat(file.get(), &status) == 0) return status;
  if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return std::nullopt;
  return SysError("look at", path);
}

llvm::Expected<std::vector<FolderEntry>> ListOwn(const std::string& folder) {
  const UniqueFd place = OpenOwn(folder, O_PATH | O_DIRECTORY);
  if (!place) return SysError("list", folder);
  const Widened listable(place, S_IRUSR | S_IXUSR);
  llvm::Expected<std::vector<FolderEntry>> entries = ListFolder(".", place.get());
  if (!entries) return SysError("list", folder, ErrnoOf(entries.takeError()));
  return entries;
}

llvm::Expected<UniqueFd> OpenContent(const std::string& path) {
  UniqueFd file = OpenOwn(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status;
  if (!file || ::fstat(file.get(), &status) != 0) return SysError("read", path);
  if (!S_ISREG(status.st_mode)) return MakeError(Quoted(path) + " is not a regular file");
  return file;
}

llvm::Expected<std::string> ReadContent(const std::string& path, size_t max_bytes) {
  CORDON_ASSIGN(const UniqueFd file, OpenContent(path));
  std::string content;
  std::array<char, 65536> buffer;
  while (const ssize_t count = ::read(file.get(), buffer.data(), buffer.size())) {
    if (count < 0) return SysError("read", path);
    content.append(buffer.data(), count);
    if (content.size() > max_bytes) return SysError("read", path, EFBIG);
  }
  return content;
}

llvm::Error CopyContent(const std::string& from, const UniqueFd& to, const std::string& name) {
  CORDON_ASSIGN(const UniqueFd source, OpenContent(from));
  while (const ssize_t count = ::sendfile(to.get(), source.get(), nullptr, size_t{1} << 30)) {
    if (count < 0) return SysError("write", name);
  }
  return llvm::Error::success();
}

bool TakeOwner(const UniqueFd& file, const struct stat& old) {
  return ::fchown(file.get(), old.st_uid, old.st_gid) == 0 ||
         ::fchown(file.get(), -1, old.st_gid) == 0 || errno == EPERM || errno == EINVAL;
}

}  // namespace cordon::overlay
