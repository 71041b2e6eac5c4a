#include "runtime-enforcer/protocols/files/file_draft.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "runtime-enforcer/protocols/files/file_protocol.h"
#include "runtime-enforcer/protocols/files/plain_calls.h"

namespace cordon::enforcer::files {
namespace {

constexpr size_t kMaxWaitingBytes = 8 << 20;
constexpr int kMaxDraftNames = 1000;

std::atomic<const FileDraft*> latest_draft = nullptr;

bool IsHole(std::string_view bytes) {
  return bytes.size() == kDataBytes && bytes[0] == 0 &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

std::optional<std::string> MakeUnderDraftName(const std::function<bool(const char* name)>& make) {
  static uint64_t made = 0;
  for (int tries = 0; tries < kMaxDraftNames; ++tries) {
    std::string name = ".cordon-" + std::to_string(::getpid()) + "-" + std::to_string(++made);
    if (make(name.c_str())) return name;
    if (errno != EEXIST) break;
  }
  return std::nullopt;
}

bool SetModified(int file, timespec modified) {
  return ::futimens(file, std::array{timespec{0, UTIME_OMIT}, modified}.data()) == 0;
}

int FileDraft::Open(mode_t mode) {
  mode_ = mode;
  struct statfs mount{};
  if (in_place_ == InPlace::kIfNeeded) ::fstatfs(folder_, &mount);
  // In a read-only folder, the denial should name the file and not a draft.
  if (in_place_ >= InPlace::kAlways || (mount.f_flags & ST_RDONLY) != 0) return OpenInPlace();
  // A guest's file server has no nameless files, and the attempt could be one more denial.
  if (mount.f_type == V9FS_MAGIC || mount.f_type == FUSE_SUPER_MAGIC) return OpenNamed();
  file_.Reset(::openat(folder_, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, mode));
  return file_ ? 0 : OpenNamed();
}

int FileDraft::OpenNamed() {
  const auto create = [this](const char* name) {
    file_.Reset(::openat(folder_, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode_));
    return static_cast<bool>(file_);
  };
  if (NameDraft(create)) return 0;
  const bool is_refused = errno == EACCES || errno == EROFS || errno == EPERM;
  return in_place_ == InPlace::kIfNeeded && is_refused ? OpenInPlace() : errno;
}

bool FileDraft::NameDraft(const std::function<bool(const char* name)>& make) {
  std::optional<std::string> name = MakeUnderDraftName(make);
  if (!name) return false;
  draft_ = std::move(*name);
  latest_draft = this;
  return true;
}

int FileDraft::OpenInPlace() {
  is_in_place_ = true;
  const int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
                    (in_place_ == InPlace::kAppend ? O_APPEND : 0);
  file_.Reset(::openat(folder_, name_.c_str(), flags, mode_));
  return file_ ? 0 : errno;
}

int FileDraft::Write(std::string_view bytes) {
  if (is_in_place_) {
    held_ += bytes;
    if (held_.size() <= kMaxWaitingBytes) return 0;
    written_ += std::ssize(held_);
    return WriteWhole(fd(), std::exchange(held_, {})) ? 0 : errno;
  }
  if (bytes.empty()) return 0;
  written_ += std::ssize(bytes);
  ends_in_hole_ = IsHole(bytes);
  const bool done =
      ends_in_hole_ ? ::lseek(fd(), written_, SEEK_SET) >= 0 : WriteWhole(fd(), bytes);
  return done ? 0 : errno;
}

int FileDraft::Commit(std::optional<timespec> modified) {
  if (!is_in_place_) {
    if (ends_in_hole_ && ::ftruncate(fd(), written_) != 0) return errno;
    if (modified && !SetModified(fd(), *modified)) return errno;
    const auto link = [this](const char* name) {
      const std::string own = "/proc/self/fd/" + std::to_string(fd());
      return ::linkat(AT_FDCWD, own.c_str(), folder_, name, AT_SYMLINK_FOLLOW) == 0;
    };
    if (draft_.empty() && !NameDraft(link)) {
      const int error = Reopen(&FileDraft::OpenNamed);
      return error != 0 ? error : Commit(modified);
    }
    if (::renameat(folder_, draft_.c_str(), folder_, name_.c_str()) == 0) {
      latest_draft = nullptr;
      draft_.clear();
      // A network file system may report a failed write only now.
      return ::close(file_.Release()) == 0 ? 0 : errno;
    }
    // The name is a mount point, or is another user's in a sticky folder.
    const bool is_fixed = errno == EBUSY || errno == EXDEV || errno == EPERM;
    if (in_place_ == InPlace::kNever || !is_fixed) return errno;
    if (const int error = Reopen(&FileDraft::OpenInPlace)) return error;
  }
  if (const int error = CommitInPlace()) return error;
  if (modified) SetModified(fd(), *modified);  // Only its owner may.
  return ::close(file_.Release()) == 0 ? 0 : errno;
}

int FileDraft::Reopen(int (FileDraft::*open)()) {
  const UniqueFd source = std::move(file_);
  RemoveDraft();
  written_ = 0;
  if (const int error = (this->*open)()) return error;
  if (struct stat old; !is_in_place_ && ::fstat(source.get(), &old) == 0)
    ::fchmod(fd(), old.st_mode & ACCESSPERMS);
  if (::lseek(source.get(), 0, SEEK_SET) < 0) return errno;
  while (const std::optional<std::string> bytes = ReadUpTo(source.get(), kDataBytes)) {
    if (bytes->empty()) return 0;
    if (const int error = Write(*bytes)) return error;
  }
  return errno;
}

int FileDraft::CommitInPlace() {
  struct stat status;
  if (::fstat(fd(), &status) != 0) return errno;
  std::string_view bytes = held_;
  if (in_place_ == InPlace::kAppend || !S_ISREG(status.st_mode))
    return WriteWhole(fd(), bytes) ? 0 : errno;
  const off_t size = written_ + std::ssize(held_);
  // The part past the old end comes first, so that a full disk leaves the old content whole.
  if (written_ == 0 && size > status.st_size) {
    if (::lseek(fd(), status.st_size, SEEK_SET) < 0) return errno;
    if (!WriteWhole(fd(), bytes.substr(status.st_size))) {
      const int error = errno;
      return ::ftruncate(fd(), status.st_size) == 0 ? error : errno;
    }
    if (::lseek(fd(), 0, SEEK_SET) < 0) return errno;
    bytes = bytes.substr(0, status.st_size);
  }
  if (!WriteWhole(fd(), bytes)) return errno;
  return size >= status.st_size || ::ftruncate(fd(), size) == 0 ? 0 : errno;
}

void FileDraft::RemoveDraft() {
  if (draft_.empty()) return;
  ::unlinkat(folder_, draft_.c_str(), 0);
  latest_draft = nullptr;
  draft_.clear();
}

void FileDraft::RemoveLatest() {
  if (const FileDraft* const draft = latest_draft)
    ::unlinkat(draft->folder_, draft->draft_.c_str(), 0);
}

}  // namespace cordon::enforcer::files
