#include "runtime-enforcer/monitor/covers/replace_file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <csignal>
#include <cstdio>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/covers/git_query.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/scope_exit.h"

namespace cordon::enforcer {
namespace {

// From the monitor's mount namespace, the kernel would also remove a name that is covered.
int RemoveSource(const LateMounts& view, const std::string& source) {
  const UniqueFd folder = view.Open(ParentOf(source), O_PATH | O_DIRECTORY);
  const std::string name = LeafOf(source);
  if (IsMountRoot(OpenStrictly(folder.get(), name.c_str(), O_PATH | O_NOFOLLOW).get()))
    return EBUSY;
  return ::unlinkat(folder.get(), name.c_str(), 0) == 0 ? 0 : errno;
}

// The kernel gives no lease to read a file that is open for writing. A file system without leases
// cannot tell.
bool HasNoWriter(int file) {
  ::fcntl(file, F_SETSIG, SIGURG);  // SIGIO, for a lease that is broken, would end the monitor.
  if (::fcntl(file, F_SETLEASE, F_RDLCK) != 0) return errno != EAGAIN;
  ::fcntl(file, F_SETLEASE, F_UNLCK);
  return true;
}

bool Overwrite(const UniqueFd& to, const UniqueFd& from) {
  struct stat status;
  if (!to || ::fstat(from.get(), &status) != 0) return false;
  // Room comes first, so that a full disk leaves the old content whole.
  if (status.st_size > 0 && ::fallocate(to.get(), FALLOC_FL_KEEP_SIZE, 0, status.st_size) != 0 &&
      errno != EOPNOTSUPP) {
    return false;
  }
  off_t done = 0;
  while (done < status.st_size) {
    const ssize_t count = ::sendfile(to.get(), from.get(), &done, status.st_size - done);
    if (count < 0) return false;
    if (count == 0) break;
  }
  return ::ftruncate(to.get(), done) == 0;
}

}  // namespace

UniqueFd OpenMovable(const LateMounts& view, const std::string& source) {
  UniqueFd file = view.Open(source, O_PATH | O_NOFOLLOW);
  struct stat status;
  struct statvfs mount;
  const bool movable = file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                       status.st_uid == ::geteuid() && ::fstatvfs(file.get(), &mount) == 0 &&
                       (mount.f_flag & ST_RDONLY) == 0 && !IsMountRoot(file.get());
  return movable ? std::move(file) : UniqueFd();
}

llvm::Expected<int> ReplaceProtected(const LateMounts& view, const std::string& source,
                                     const MountStep& cover, const std::string& content) {
  const UniqueFd folder = view.Open(ParentOf(cover.target), O_PATH | O_DIRECTORY);
  const std::string name = LeafOf(cover.target);
  struct stat status;
  uint64_t random = 0;
  if (!folder || ::fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      ::getentropy(&random, sizeof random) != 0) {
    return errno;
  }
  const std::string draft = ".cordon-" + llvm::utohexstr(random);
  UniqueFd file(
      ::openat(folder.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return errno;
  const ScopeExit remove_draft([&] { ::unlinkat(folder.get(), draft.c_str(), 0); });
  if (const int error = ErrnoOf(WriteAll(file.get(), content, draft))) return error;
  if (::fchmod(file.get(), status.st_mode & ACCESSPERMS) != 0) return errno;
  file.Reset();

  MountStep over_draft = cover;
  over_draft.target = ChildOf(ParentOf(cover.target), draft);
  CORDON_TRY(view.Add({&over_draft, 1}));
  // A call of another thread may have got to the draft before its cover did.
  file = OpenStrictly(folder.get(), draft.c_str(), O_RDONLY | O_NONBLOCK);
  if (!IsMountRoot(file.get()) || ::fstat(file.get(), &status) != 0 || status.st_nlink != 1 ||
      !HasNoWriter(file.get()) || ReadPlainFile(file.get()) != content) {
    return EBUSY;
  }
  // The mount moves with the file. In the monitor's namespace neither name is a mount point.
  if (::renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) != 0) return errno;
  return RemoveSource(view, source);
}

int ReplaceMounted(const LateMounts& view, const std::string& source, const MountStep& mount) {
  const UniqueFd path = OpenMovable(view, source);
  if (!path) return EBUSY;
  const std::string own = "/proc/self/fd/" + std::to_string(path.get());
  const UniqueFd from(::open(own.c_str(), O_RDONLY | O_CLOEXEC));
  const UniqueFd to = from ? view.Open(mount.target, O_WRONLY | O_NONBLOCK) : UniqueFd();
  struct stat status;
  if (!to || ::fstat(to.get(), &status) != 0 || !Overwrite(to, from)) return errno;
  // If the host has saved the file by rename too, the mount shows one that has lost its name.
  if (status.st_nlink == 0 &&
      !Overwrite(OpenStrictly(AT_FDCWD, mount.source.c_str(), O_WRONLY | O_NONBLOCK), from)) {
    return errno;
  }
  return RemoveSource(view, source);
}

int RemoveMountPoint(const LateMounts& view, const std::string& path, int flags) {
  const UniqueFd folder = view.Open(ParentOf(path), O_PATH | O_DIRECTORY);
  return folder && ::unlinkat(folder.get(), LeafOf(path).c_str(), flags) == 0 ? 0 : errno;
}

}  // namespace cordon::enforcer
