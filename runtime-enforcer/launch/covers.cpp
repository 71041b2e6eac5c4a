#include "runtime-enforcer/launch/covers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>

#include "runtime-enforcer/launch/file_view.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

class Covers {
 public:
  Covers(const std::vector<MountStep>& steps, const MountTable& table)
      : steps_(steps), table_(table) {}

  // Covers the object at a real host path, wherever the sandbox sees it.
  void Follow(const std::string& real, Kind kind) {
    for (const std::string& alias : table_.Aliases(real)) {
      struct stat status;
      // What the caller cannot reach, the workload cannot either.
      if (::lstat(alias.c_str(), &status) != 0) continue;
      for (const MountStep& step : steps_) {
        if (step.kind != Kind::kBind || !IsWithin(alias, step.source)) continue;
        if (!step.writable && kind != Kind::kHide) continue;
        const std::string inside = Rebase(alias, step.source, step.target);
        if (&Providing(steps_, inside) != &step) continue;
        Put(inside, kind, S_ISDIR(status.st_mode));
        if (!step.writable) continue;
        for (const std::string& folder : FoldersBetween(step.target, inside))
          Put(folder, Kind::kPin, true);
      }
    }
  }

  void Put(const std::string& inside, Kind kind, bool is_folder) {
    MountStep& cover =
        covers_
            .try_emplace(inside, MountStep{.kind = kind, .target = inside, .is_folder = is_folder})
            .first->second;
    cover.kind = std::max(cover.kind, kind);
  }

  // Outermost first, and without those that a hidden folder makes unreachable.
  std::vector<MountStep> Sorted() const {
    std::vector<MountStep> sorted;
    for (const auto& entry : covers_) {
      const bool hidden = std::ranges::any_of(sorted, [&](const MountStep& outer) {
        return outer.kind == Kind::kHide && IsWithin(entry.first, outer.target);
      });
      if (!hidden) sorted.push_back(entry.second);
    }
    return sorted;
  }

 private:
  const std::vector<MountStep>& steps_;
  const MountTable& table_;
  std::map<std::string, MountStep> covers_;
};

llvm::Error HideHostProc(const Host& host, Covers& covers) {
  for (const char* const path :
       {"/proc/acpi", "/proc/asound", "/proc/bus", "/proc/cmdline", "/proc/kallsyms", "/proc/keys",
        "/proc/sched_debug", "/proc/scsi"}) {
    struct stat status;
    if (::lstat(path, &status) == 0) covers.Put(path, Kind::kHide, S_ISDIR(status.st_mode));
  }
  if (!host.is_root) return llvm::Error::success();
  // Root's workload keeps root's user id, which is all that these files ask for.
  const std::unique_ptr<DIR, int (*)(DIR*)> proc(::opendir("/proc"), ::closedir);
  if (!proc) return SysError("list", "/proc");
  while (const dirent* const entry = ::readdir(proc.get())) {
    struct stat status;
    if (entry->d_type == DT_REG &&
        ::fstatat(::dirfd(proc.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (status.st_mode & S_IROTH) == 0) {
      covers.Put(std::string("/proc/") + entry->d_name, Kind::kHide, false);
    }
  }
  return llvm::Error::success();
}

llvm::Error RefuseMountsOfTheStore(const std::string& store, const MountTable& table,
                                   const std::vector<MountStep>& steps) {
  for (const std::string& alias : table.Aliases(store)) {
    for (const MountStep& step : steps) {
      if (step.kind != Kind::kBind || !IsWithin(step.source, alias)) continue;
      return At(step.origin, MakeError("cannot mount " + Quoted(step.source) +
                                       ": it is in Cordon's store, which no workload may see"));
    }
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Error AddCovers(const OwnFiles& own, const Host& host, const MountTable& table,
                      std::vector<MountStep>& steps) {
  CORDON_TRY(RefuseMountsOfTheStore(own.store, table, steps));
  Covers covers(steps, table);
  const auto follow = [&](const std::string& path, Kind kind) -> llvm::Error {
    const std::string absolute = path.starts_with('/') ? path : host.cwd + "/" + path;
    struct stat status;
    // A policy that came through a pipe has no file to protect.
    if (::stat(absolute.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))
      return llvm::Error::success();
    CORDON_ASSIGN(const WalkedPath walked, Walk(absolute));
    covers.Follow(walked.real, kind);
    for (const std::string& link : walked.links) covers.Follow(link, Kind::kPin);
    return llvm::Error::success();
  };
  CORDON_TRY(follow(own.store, Kind::kHide));
  for (const std::string& file : own.policy_files) CORDON_TRY(follow(file, Kind::kProtect));
  for (const HostMount& mount : table.mounts()) {
    if (mount.IsKernelInterface()) covers.Follow(mount.point, Kind::kProtect);
  }
  CORDON_TRY(HideHostProc(host, covers));
  const std::vector<MountStep> sorted = covers.Sorted();
  steps.insert(steps.end(), sorted.begin(), sorted.end());
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
