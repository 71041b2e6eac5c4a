#include "runtime-enforcer/sandbox/tripwire_mounts.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>

#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/mount_calls.h"
#include "runtime-enforcer/sandbox/user_namespaces.h"
#include "support/child_process.h"

namespace cordon::enforcer {
namespace {

constexpr unsigned long kPidFromNamespace = _IOR(NSIO, 0x6, int);  // NS_GET_PID_FROM_PIDNS

UniqueFd OwnPidNamespace() { return UniqueFd(::open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC)); }

// The device must have been opened in the user namespace that mounts it. Without `allow_other`, the
// kernel serves each process of the caller's, the monitor included.
UniqueFd NewFuse(const UniqueFd& device) {
  if (!device) return {};
  return NewFileSystem("fuse",
                       {{"source", "cordon"},
                        {"fd", Decimal(device.get()).c_str()},
                        {"rootmode", "40755"},
                        {"user_id", Decimal(::geteuid()).c_str()},
                        {"group_id", Decimal(::getegid()).c_str()},
                        {"ro", nullptr}},
                       MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

// A kernel whose tmpfs lacks user attributes cannot rename a folder in such an overlay.
llvm::Error TryMounts() {
  CORDON_TRY(EnterOwnNamespaces());
  if (!NewFuse(UniqueFd(::open(kFuseDevice, O_RDWR | O_CLOEXEC))))
    return SysError("mount", "a FUSE file system");
  const UniqueFd tmpfs = NewFileSystem("tmpfs", {}, 0);
  if (!Attach(tmpfs.get(), OpenPath(AT_FDCWD, "/")) || ::mkdirat(tmpfs.get(), "lower", 0700) != 0)
    return SysError("mount", "a tmpfs");
  const UniqueFd lower = OpenPath(tmpfs.get(), "lower");
  LowerLayers lowers;
  lowers.Add(lower);
  const UniqueFd overlay = OverlayIn(tmpfs.get(), 0700, lowers, 0);
  const int top = overlay.get();
  if (!overlay || ::mkdirat(top, "a", 0700) != 0 || ::mkdirat(top, "a/b", 0700) != 0 ||
      ::renameat(top, "a/b", top, "b") != 0) {
    return SysError("use", "an overlay over a tmpfs");
  }
  return llvm::Error::success();
}

}  // namespace

pid_t HostIdOf(int pid_namespace, pid_t thread) {
  return ::ioctl(pid_namespace, kPidFromNamespace, thread);
}

llvm::Error TryTripwire() {
  if (::access(kFuseDevice, R_OK | W_OK) != 0) {
    return MakeError(llvm::toString(SysError("open", kFuseDevice)) +
                     "; give it mode 0666, as most distributions do, or pass it to the container");
  }
  if (HostIdOf(OwnPidNamespace().get(), ::getpid()) != ::getpid())
    return MakeError("the kernel cannot translate a process id; boot Linux 6.11 or later");
  return RunInChild(TryMounts);
}

UniqueFd TripwireMounts::MakeRoot() const {
  const UniqueFd device(::open(kFuseDevice, O_RDWR | O_CLOEXEC));
  UniqueFd root = NewFuse(device);
  const bool sent = root && Send(spec_.socket, {}, device.get()) &&
                    Send(spec_.socket, {}, OwnPidNamespace().get());
  return sent ? std::move(root) : UniqueFd();
}

bool TripwireMounts::FindNodes(int root) {
  if (!Has(0)) return true;
  // One listing spares a lookup, and so a wait for the monitor, for each mount point in the folder.
  for (const char* const name : {".", "etc"}) {
    const UniqueFd folder(::openat(root, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    std::array<char, 8192> entries;
    if (folder) ::getdents64(folder.get(), entries.data(), entries.size());
  }
  nodes_ = OpenPath(root, "proc");
  return static_cast<bool>(nodes_);
}

UniqueFd TripwireMounts::NodeOf(size_t step) const {
  return Has(step) ? OpenPath(nodes_.get(), Decimal(step).c_str()) : UniqueFd();
}

}  // namespace cordon::enforcer
