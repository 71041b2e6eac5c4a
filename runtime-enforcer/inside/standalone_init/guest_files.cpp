#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime-enforcer/inside/standalone_init/guest.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::enforcer::vm_boot {
namespace {

llvm::Error Visit(const std::string& path,
                  llvm::function_ref<bool(const std::string&, const struct stat&)> visit) {
  struct stat status;
  if (::lstat(path.c_str(), &status) != 0 || !visit(path, status)) return SysError("read", path);
  if (!S_ISDIR(status.st_mode)) return llvm::Error::success();
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(path));
  for (const FolderEntry& entry : entries) CORDON_TRY(Visit(ChildOf(path, entry.name), visit));
  return llvm::Error::success();
}

// The disk was made with extra room, so fill it until only `bytes` are free.
llvm::Error LeaveRoom(uint64_t bytes) {
  const UniqueFd ballast(::open(kFilesDisk, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  struct statvfs disk;
  if (!ballast || ::fstatvfs(ballast.get(), &disk) != 0) return SysError("measure", kFilesDisk);
  const uint64_t free = disk.f_bavail * disk.f_frsize;
  if (free <= bytes) return llvm::Error::success();
  // The file has no name, and lasts as long as this descriptor.
  if (::fallocate(ballast.get(), 0, 0, static_cast<off_t>(free - bytes)) != 0 ||
      ::fcntl(ballast.get(), F_DUPFD_CLOEXEC, 0) < 0) {
    return SysError("fill", kFilesDisk);
  }
  return llvm::Error::success();
}

llvm::Error Send(int disk, const std::string& path, mode_t mode) {
  ChangeHeader header{mode, static_cast<uint32_t>(path.size())};
  std::string text;
  UniqueFd file;
  if (S_ISLNK(mode)) {
    CORDON_ASSIGN(const std::optional<std::string> link, ReadLink(path));
    text = link.value_or("");
    header.size = text.size();
  } else if (S_ISREG(mode)) {
    file.Reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status;
    if (!file || ::fstat(file.get(), &status) != 0) return SysError("read", path);
    header.size = status.st_size;
  }
  const std::string start(reinterpret_cast<const char*>(&header), sizeof header);
  CORDON_TRY(WriteAll(disk, start + path + text, "the result disk"));
  while (file) {
    const ssize_t count = ::sendfile(disk, file.get(), nullptr, size_t{1} << 30);
    if (count < 0) return SysError("send the host", path);
    if (count == 0) break;
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Error MountTrees(const GuestJob& job) {
  for (const std::string& tree : job.trees) {
    const std::string copy = kFilesDisk + tree;
    struct stat top;
    if (::stat(copy.c_str(), &top) != 0) return SysError("read", copy);
    if (top.st_uid != 0 || top.st_gid != 0) {
      CORDON_TRY(Visit(copy, [](const std::string& path, const struct stat& /*status*/) {
        return ::lchown(path.c_str(), 0, 0) == 0;
      }));
    }
    CORDON_TRY(MakeDirectories(S_ISDIR(top.st_mode) ? tree : ParentOf(tree), 0755));
    if (!S_ISDIR(top.st_mode)) CORDON_TRY(ReplaceFile(tree, "", 0644));
    if (::mount(copy.c_str(), tree.c_str(), nullptr, MS_BIND, nullptr) != 0)
      return SysError("mount", tree);
  }
  return LeaveRoom(job.disk);
}

llvm::Expected<Listing> ListWritable(const GuestPlan& plan, const GuestJob& job) {
  Listing listing;
  const auto note = [&](const std::string& path, const struct stat& status) {
    const int64_t changed = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
    if (S_ISDIR(status.st_mode)) listing[path] = {status.st_mode};
    if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
      listing[path] = {status.st_mode, status.st_ino, changed};
    return true;
  };
  for (size_t i = 0; i < plan.disks.size(); ++i) {
    if (plan.policy.mounts[plan.disks[i]].kind == MountKind::kWrite && !job.sources[i].empty())
      CORDON_TRY(Visit(job.sources[i], note));
  }
  return listing;
}

llvm::Error SendChanges(const Listing& before, const Listing& after, int disk) {
  if (::lseek(disk, kFirstChangeAt, SEEK_SET) < 0) return SysError("write", "the result disk");
  for (const auto& [path, stamp] : before) {
    if (!after.contains(path)) CORDON_TRY(Send(disk, path, 0));
  }
  for (const auto& [path, stamp] : after) {
    const auto old = before.find(path);
    if (old == before.end() || old->second != stamp) CORDON_TRY(Send(disk, path, stamp.mode));
  }
  return Send(disk, "", 0);
}

}  // namespace cordon::enforcer::vm_boot
