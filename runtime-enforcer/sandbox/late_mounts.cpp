// The sandbox's user namespace may make no more mount namespaces, and a detached tree counts as
// one. So this uses mount(2), and names files by descriptor through the host's /proc.
#include "runtime-enforcer/sandbox/late_mounts.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "runtime-enforcer/sandbox/root_fs.h"
#include "support/child_process.h"
#include "support/folders.h"

namespace cordon::enforcer {
namespace {

UniqueFd OpenInView(int root, const std::string& path) {
  return OpenStrictly(root, path.c_str(), O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

bool IsSameFile(int fd, const char* path) {
  struct stat a;
  struct stat b;
  return ::fstat(fd, &a) == 0 && ::stat(path, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

// Joins the outermost user namespace of the sandbox, which has power over all that is in it.
bool Join(int mounts) {
  UniqueFd user(::ioctl(mounts, NS_GET_USERNS));
  while (user) {
    UniqueFd parent(::ioctl(user.get(), NS_GET_PARENT));
    if (!parent || IsSameFile(parent.get(), "/proc/self/ns/user")) break;
    user = std::move(parent);
  }
  return user && ::setns(user.get(), CLONE_NEWUSER) == 0 && ::setns(mounts, CLONE_NEWNS) == 0;
}

// Runs in the child, whose current folder is its own /proc/self/fd.
class Mounter {
 public:
  explicit Mounter(int root) : root_(root) {}

  llvm::Error Add(const MountStep& cover) {
    UniqueFd target = OpenInView(root_, cover.target);
    if (!target && errno == ENOENT && ForgetAbsences(ParentOf(cover.target)))
      target = OpenInView(root_, cover.target);
    const bool hides = cover.kind == MountStep::Kind::kHide;
    if (target && (hides ? Hide(cover, target) : Bind(target, cover, target)))
      return llvm::Error::success();
    // The host has changed it again, and the monitor will hear of that.
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return llvm::Error::success();
    return SysError("cover", cover.target);
  }

 private:
  static std::string NameOf(const UniqueFd& file) { return std::to_string(file.get()); }

  static bool MountTmpfs(const UniqueFd& target, unsigned long flags, const char* options) {
    return ::mount("tmpfs", NameOf(target).c_str(), "tmpfs", MS_NOSUID | MS_NODEV | flags,
                   options) == 0;
  }

  // An overlay remembers that a name was absent, and would show the host's new file at any later
  // time. Reconfiguring a file system drops what it has cached.
  bool ForgetAbsences(std::string folder) const {
    for (;; folder = ParentOf(folder)) {
      const UniqueFd path = OpenInView(root_, folder);
      struct statfs system;
      if (path && (::fstatfs(path.get(), &system) != 0 || system.f_type != OVERLAYFS_SUPER_MAGIC))
        break;
      const UniqueFd context(::fspick(path.get(), "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH));
      if (context && ::fsconfig(context.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0) == 0)
        return true;
      if (folder == "/") break;
    }
    errno = ENOENT;
    return false;
  }

  bool Bind(const UniqueFd& source, const MountStep& cover, const UniqueFd& target) const {
    if (!source || ::mount(NameOf(source).c_str(), NameOf(target).c_str(), nullptr,
                           MS_BIND | MS_REC, nullptr) != 0) {
      return false;
    }
    const UniqueFd top = OpenInView(root_, cover.target);
    mount_attr attributes{.attr_set = cover.writable ? 0U : MOUNT_ATTR_RDONLY};
    if (cover.kind == MountStep::Kind::kHide) attributes.attr_set |= MOUNT_ATTR_NODEV;
    if (top && ::mount_setattr(top.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                               sizeof attributes) == 0) {
      return true;
    }
    if (errno == EINVAL) errno = ENOENT;  // What is there now is no mount.
    return false;
  }

  // A file can be the source of a mount only while it has a name in this namespace. So it is made
  // in a tmpfs that lies, for a moment, over a folder that is hidden anyway.
  bool Hide(const MountStep& cover, const UniqueFd& target) const {
    struct stat status;
    if (::fstat(target.get(), &status) != 0) return false;
    if (S_ISDIR(status.st_mode)) return MountTmpfs(target, MS_RDONLY | MS_NOEXEC, "mode=0");
    if (cover.as_device && !cover.ShowsContent())
      return Bind(OpenInView(root_, "/dev/null"), cover, target);
    const UniqueFd spot = OpenInView(root_, kPinStack);
    const std::string options = "mode=0700,size=" + std::to_string(kMaxScratchBytes);
    if (!spot || !MountTmpfs(spot, cover.writable ? 0UL : uint64_t{MS_NOEXEC}, options.c_str()))
      return Fail();
    const UniqueFd scratch = OpenInView(root_, kPinStack);
    if (!WriteCoverFile(scratch.get(), "cover", cover)) return Fail();
    if (cover.writable &&
        ::fchmodat(scratch.get(), "cover", cover.mode == "0555" ? 0755 : 0644, 0) != 0)
      return Fail();
    const bool done = Bind(OpenStrictly(scratch.get(), "cover", O_PATH), cover, target);
    const int error = errno;
    if (::umount2(NameOf(scratch).c_str(), MNT_DETACH) != 0) return Fail();
    errno = error;
    return done;
  }

  // For a failure that no change on the host explains.
  static bool Fail() {
    if (errno == ENOENT) errno = EIO;
    return false;
  }

  int root_;
};

}  // namespace

llvm::Expected<LateMounts> LateMounts::Of(pid_t process) {
  const std::string folder = "/proc/" + std::to_string(process);
  LateMounts mounts;
  mounts.namespace_.Reset(::open((folder + "/ns/mnt").c_str(), O_RDONLY | O_CLOEXEC));
  mounts.root_.Reset(::open((folder + "/root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!mounts.namespace_ || !mounts.root_) return SysError("open", "the sandbox's root");
  return mounts;
}

UniqueFd LateMounts::Open(const std::string& path, uint64_t flags) const {
  return OpenStrictly(root_.get(), path.c_str(), flags, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

bool LateMounts::IsMountPoint(const std::string& path) const {
  return IsMountRoot(Open(path, O_PATH | O_NOFOLLOW).get());
}

bool LateMounts::Holds(pid_t process) const {
  return IsSameFile(namespace_.get(), ("/proc/" + std::to_string(process) + "/ns/mnt").c_str());
}

llvm::Error LateMounts::InSandbox(const std::string& path,
                                  llvm::function_ref<llvm::Error()> body) const {
  return RunInChild(
      [&]() -> llvm::Error {
        const UniqueFd descriptors(::open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (!descriptors || !Join(namespace_.get()) || ::fchdir(descriptors.get()) != 0)
          return SysError("enter the sandbox to cover", path);
        return body();
      },
      {.keep_signals = true});
}

llvm::Error LateMounts::Add(std::span<const MountStep> covers) const {
  return InSandbox(covers.front().target, [&]() -> llvm::Error {
    for (const MountStep& cover : covers) CORDON_TRY(Mounter(root_.get()).Add(cover));
    return llvm::Error::success();
  });
}

llvm::Error LateMounts::RemoveScratch(int file, const std::string& path) const {
  // Every real cover is read-only.
  struct statfs system;
  if (!IsMountRoot(file) || ::fstatfs(file, &system) != 0 || (system.f_flags & ST_RDONLY) != 0)
    return llvm::Error::success();
  return InSandbox(path, [&]() -> llvm::Error {
    if (::umount2(std::to_string(file).c_str(), MNT_DETACH) == 0 || errno == EINVAL ||
        errno == ENOENT)
      return llvm::Error::success();
    return SysError("restore the cover of", path);
  });
}

bool IsMountRoot(int file) {
  struct statx status = {};
  return ::statx(file, "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

}  // namespace cordon::enforcer
