// Takes each source as a detached tree, sets its flags, and only then attaches it. No path here may
// pass through a symbolic link: the monitor resolved them, so one that appears now is a race.
#include "runtime-enforcer/sandbox/root_fs.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/mount_calls.h"
#include "runtime-enforcer/sandbox/tripwire_mounts.h"
#include "support/folders.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

constexpr unsigned kInert =
    MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;

const char* Relative(const std::string& inside) { return inside == "/" ? "." : inside.c_str() + 1; }

bool SetToZero(int proc, const char* sysctl) {
  const UniqueFd file(::openat(proc, sysctl, O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), "0", 1) == 1;
}

// A workload that may make a cgroup namespace could mount the caller's cgroup in it. The limit
// belongs to init's first user namespace, so the workload cannot raise it.
bool ForbidCgroupNamespaces(int proc) { return SetToZero(proc, "sys/user/max_cgroup_namespaces"); }

bool WriteFile(int base, const char* path, const std::string& content, mode_t mode = 0444) {
  const UniqueFd file(::openat(base, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  return file && ::write(file.get(), content.data(), content.size()) == std::ssize(content);
}

bool MakeTarget(const MountStep& step, int root) {
  for (const std::string& folder : step.make_folders) {
    // What is there already may come from a snapshot, and so be a link.
    if (::mkdirat(root, Relative(folder), 0755) != 0 &&
        (errno != EEXIST || !OpenPath(root, Relative(folder), O_DIRECTORY))) {
      return false;
    }
  }
  const char* const target = Relative(step.target);
  if (step.kind == Kind::kSymlink) return ::symlinkat(step.source.c_str(), root, target) == 0;
  if (step.kind == Kind::kFile && step.unmounted) return WriteFile(root, target, step.source);
  return (step.is_folder ? ::mkdirat(root, target, 0755)
                         : ::mknodat(root, target, S_IFREG | 0644, 0)) == 0;
}

// Before Linux 6.15 only an attached tree can be cloned or be a layer. So `make` gets a tmpfs that
// is attached for a moment.
template <typename Make>
UniqueFd FromScratch(Make make) {
  const UniqueFd holder = NewFileSystem("tmpfs", {{"mode", "0755"}}, 0);
  if (!holder || !Attach(holder.get(), OpenPath(AT_FDCWD, "/"))) return {};
  UniqueFd tree = make(holder);
  return tree && ::fchdir(holder.get()) == 0 && ::umount2(".", MNT_DETACH) == 0 ? std::move(tree)
                                                                                : UniqueFd();
}

UniqueFd MakeFile(const std::string& content, uint64_t flags) {
  return FromScratch([&](const UniqueFd& holder) {
    return WriteFile(holder.get(), "file", content)
               ? CloneTree(OpenPath(holder.get(), "file"), flags)
               : UniqueFd();
  });
}

UniqueFd MakeOverlay(const MountStep& step, unsigned flags) {
  const UniqueFd lower = OpenPath(AT_FDCWD, step.source.c_str());
  struct stat status;
  if (!lower || ::fstat(lower.get(), &status) != 0) return {};
  // A run that continues another finds the first two of these folders there.
  if (::mkdir(step.layers.c_str(), 0700) != 0 && errno != EEXIST) return {};
  const UniqueFd layers = OpenPath(AT_FDCWD, step.layers.c_str());
  if (!layers ||
      (::mkdirat(layers.get(), "upper", (status.st_mode & ACCESSPERMS) | S_IRWXU) != 0 &&
       errno != EEXIST) ||
      ::mkdirat(layers.get(), "work", 0700) != 0) {
    return {};
  }
  const UniqueFd mirror = OpenPath(OpenPath(layers.get(), "..").get(), kStandInLayer);
  const UniqueFd stand_ins = OpenPath(mirror.get(), Relative(step.source));
  LowerLayers lowers;
  if (!lowers.OpenSaved(step)) return {};
  if (stand_ins) lowers.Add(stand_ins);
  lowers.Add(lower);
  const UniqueFd upper = OpenPath(layers.get(), "upper");
  const UniqueFd work = OpenPath(layers.get(), "work");
  // Without `volatile`, the end of each run would wait for a sync of the store's whole file system.
  return NewFileSystem("overlay",
                       {{"lowerdir", lowers.c_str()},
                        {"upperdir", LayerNames{upper.get()}.c_str()},
                        {"workdir", LayerNames{work.get()}.c_str()},
                        {"userxattr", nullptr},
                        {"volatile", nullptr}},
                       flags);
}

// The policy's `root`, beneath a layer that holds the targets of the other mounts.
UniqueFd MakeRoot(std::span<const MountStep> steps) {
  return FromScratch([&](const UniqueFd& stubs) {
    for (const MountStep& step : steps) {
      if (step.in_root_layer && !MakeTarget(step, stubs.get())) return UniqueFd();
    }
    const UniqueFd lower = OpenPath(AT_FDCWD, steps.front().source.c_str());
    if (!lower) return UniqueFd();
    return NewFileSystem(
        "overlay",
        {{"lowerdir", LayerNames{stubs.get(), lower.get()}.c_str()}, {"userxattr", nullptr}},
        MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
  });
}

// A snapshot can tell that a file in memory was mapped only from its time of access.
unsigned FlagsOf(const MountStep& step) {
  return MOUNT_ATTR_NOSUID | (step.noexec ? MOUNT_ATTR_NOEXEC : 0) |
         (step.saver >= 0 ? MOUNT_ATTR_STRICTATIME : 0);
}

// Completes an attached tmpfs. If it has a snapshot's layers or the tripwire's `node` beneath it,
// an overlay takes its place as `tree`, and the tmpfs takes that overlay's writes.
bool FurnishTmpfs(const MountStep& step, int& tree, const UniqueFd& node) {
  if (step.kind != Kind::kTmpfs) return true;
  if (!node && step.saved_layers.empty()) return step.saver < 0 || Send(step.saver, {}, tree);
  LowerLayers lowers;
  if (!lowers.OpenSaved(step)) return false;
  if (node) lowers.Add(node);
  const auto mode = static_cast<mode_t>(std::strtoul(step.mode.c_str(), nullptr, 8));
  UniqueFd overlay = OverlayIn(tree, mode, lowers, FlagsOf(step));
  if (!overlay ||
      (step.saver >= 0 && !Send(step.saver, {.value = 1}, OpenPath(tree, "upper").get())) ||
      !Attach(overlay.get(), OpenPath(tree, "."))) {
    return false;
  }
  ::close(std::exchange(tree, overlay.Release()));
  return true;
}

// What a step attaches, unless it needs the new root for that.
UniqueFd MakeTree(const MountStep& step) {
  const unsigned flags = FlagsOf(step);
  if (!step.layers.empty()) return MakeOverlay(step, flags | MOUNT_ATTR_NODEV);
  switch (step.kind) {
    case Kind::kFile:
      return MakeFile(step.source, flags | MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY);
    case Kind::kBind:
    case Kind::kSocket:
      return CloneTree(OpenPath(AT_FDCWD, step.source.c_str()),
                       flags | MOUNT_ATTR_NODEV | (step.writable ? 0 : MOUNT_ATTR_RDONLY));
    case Kind::kDevice:  // Read-only stops chmod on the host's node; the device still takes writes.
      return CloneTree(OpenPath(AT_FDCWD, step.source.c_str()), flags | MOUNT_ATTR_RDONLY);
    case Kind::kDevpts:
      return NewFileSystem("devpts", {{"ptmxmode", "0666"}, {"mode", "0600"}}, flags);
    case Kind::kProc: {
      // Now, because an outer sandbox covers /proc/sys.
      UniqueFd proc = NewFileSystem("proc", {}, flags | MOUNT_ATTR_NODEV);
      return proc && ForbidCgroupNamespaces(proc.get()) ? std::move(proc) : UniqueFd();
    }
    default:
      return NewFileSystem("tmpfs",
                           {{"mode", step.mode.c_str()},
                            {"size", step.size.c_str()},
                            {"nr_inodes", step.inodes.c_str()}},
                           flags | MOUNT_ATTR_NODEV);
  }
}

// A tmpfs at kPinStack, which a later cover hides. It holds the pins, and the files that lie over
// hidden ones. Those keep their names, because nothing can be mounted over a file that has none.
class CoverStore {
 public:
  bool Prepare(std::span<const MountStep> steps, int root) {
    const auto needs_it = [](const MountStep& step) { return NeedsFile(step) || NeedsPin(step); };
    if (folder_ || std::ranges::none_of(steps, needs_it)) return true;
    folder_ = NewFileSystem("tmpfs", {{"mode", "0700"}}, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return Attach(folder_.get(), OpenPath(root, kPinStack + 1));
  }

  static bool NeedsFile(const MountStep& step) {
    return step.Hides() && !step.is_folder && (step.ShowsContent() || !step.as_device);
  }
  static bool NeedsPin(const MountStep& step) { return step.kind == Kind::kPin && step.is_folder; }

  // Those without content share one file.
  UniqueFd FileFor(const MountStep& cover) {
    const char* const name = cover.ShowsContent() ? NewName() : "blank";
    if (!WriteCoverFile(folder_.get(), name, cover) && errno != EEXIST) return {};
    return OpenPath(folder_.get(), name);
  }

  // Makes the folder a mount point, by mounting a lid on a copy of it. Each pin has its own place,
  // because removing a folder takes away all that is mounted on it.
  bool Pin(const UniqueFd& copy) {
    const char* const name = NewName();
    if (!copy || ::mkdirat(folder_.get(), name, 0) != 0) return false;
    const UniqueFd place = OpenPath(folder_.get(), name);
    const UniqueFd lid = CloneTree(place, MOUNT_ATTR_RDONLY);
    return Attach(copy.get(), place) && Attach(lid.get(), copy);
  }

 private:
  const char* NewName() {
    std::to_chars(name_.begin(), name_.end() - 1, ++names_);
    return name_.data();
  }

  UniqueFd folder_;
  size_t names_ = 0;
  std::array<char, 24> name_{};
};

UniqueFd MakeCover(const MountStep& step, const UniqueFd& target, int root, CoverStore& store) {
  if (step.kind == Kind::kPin) return CloneTree(target, MOUNT_ATTR_NOSUID);
  if (step.kind == Kind::kProtect) return CloneTree(target, MOUNT_ATTR_RDONLY);
  if (step.is_folder) return NewFileSystem("tmpfs", {{"mode", "0"}}, kInert);
  return CloneTree(CoverStore::NeedsFile(step) ? store.FileFor(step) : OpenPath(root, "dev/null"),
                   kInert);
}

// `node` is the step's own in the tripwire, if it has one.
bool Apply(const MountStep& step, int& tree, const UniqueFd& node, int root, CoverStore& store) {
  if (step.make_target && !step.in_root_layer && !MakeTarget(step, root)) return false;
  if (step.kind == Kind::kSymlink || step.unmounted) return true;
  // A pin may sit on a symbolic link itself.
  const UniqueFd target =
      OpenPath(root, Relative(step.target), step.kind == Kind::kPin ? O_NOFOLLOW : 0);
  if (!step.IsCover()) return Attach(tree, target) && FurnishTmpfs(step, tree, node);
  if (target) {
    const UniqueFd cover = node ? CloneTree(node, kInert) : MakeCover(step, target, root, store);
    if (CoverStore::NeedsPin(step) ? store.Pin(cover) : Attach(cover.get(), target)) return true;
  }
  // The host has removed or replaced it since the search. The monitor covers what is there now.
  struct stat status;
  return errno == ENOENT && !step.origin.file.empty() &&
         (!target || (::fstat(target.get(), &status) == 0 && status.st_nlink == 0));
}

// What is left to do to a tree once all are attached.
bool Seal(const MountStep& step, int tree, MoreMountNamespaces more) {
  if (step.kind == Kind::kSkeleton) return step.unmounted || Restrict(tree, MOUNT_ATTR_RDONLY, 0);
  if (step.kind != Kind::kProc) return true;
  // Read-only as a whole, because root's user id alone may write to much of /proc/sys.
  return (more == MoreMountNamespaces::kAllow || ForbidMountNamespaces(tree)) &&
         (step.writable || Restrict(tree, MOUNT_ATTR_RDONLY, 0));
}

}  // namespace

bool WriteCoverFile(int folder, const char* name, const MountStep& cover) {
  if (!cover.ShowsContent()) return WriteFile(folder, name, {}, 0);
  return WriteFile(folder, name, cover.source, cover.mode == "0555" ? 0555 : 0444);
}

UniqueFd WritableProc() {
  return NewFileSystem("proc", {}, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

bool ForbidMountNamespaces(int writable_proc) {
  return SetToZero(writable_proc, "sys/user/max_mnt_namespaces");
}

UniqueFd ReadOnlyTree(const char* path) {
  return CloneTree(OpenPath(AT_FDCWD, path), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
}

LaunchStatus EnterRoot(const LaunchSpec& spec, std::span<int> trees, MoreMountNamespaces more) {
  const std::vector<MountStep>& steps = spec.mounts;
  const size_t outer_steps = spec.outer_steps;
  TripwireMounts tripwire(spec.tripwire);
  const auto failed = [](size_t index) {
    return LaunchFailure{LaunchStep::kMount, errno, static_cast<int32_t>(index)};
  };
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    return LaunchFailure{LaunchStep::kIsolateMounts};
  }
  // Each tree holds a descriptor until all are attached. The workload gets the caller's limit.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const rlimit most_files{files.rlim_max, files.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &most_files);
  // All trees come first, so that no copy of the host's root contains the new one.
  for (size_t i = 0; i < steps.size(); ++i) {
    trees[i] = -1;
    if (steps[i].IsCover() || steps[i].kind == Kind::kSymlink || steps[i].unmounted) continue;
    UniqueFd tree = tripwire.Has(i) && i == 0 ? tripwire.MakeRoot()
                    : steps[i].is_root        ? MakeRoot(std::span(steps).subspan(i))
                                              : MakeTree(steps[i]);
    trees[i] = tree.Release();
    if (trees[i] < 0) return failed(i);
  }
  int& root = trees[0];
  if (!Attach(root, OpenPath(AT_FDCWD, "/")) || !FurnishTmpfs(steps[0], root, {}) ||
      !tripwire.FindNodes(root)) {
    return failed(0);
  }
  int& view = trees[outer_steps];
  CoverStore store;
  for (size_t i = 1; i < steps.size(); ++i) {
    if (i > outer_steps && steps[i].IsCover() && !steps[i - 1].IsCover() &&
        !store.Prepare(std::span(steps).subspan(i), view)) {
      return failed(i);
    }
    const UniqueFd node = tripwire.NodeOf(i);
    if (tripwire.Has(i) && !node) return failed(i);
    const bool done =
        i == outer_steps
            ? Attach(view, OpenPath(root, kViewFolder + 1)) && FurnishTmpfs(steps[i], view, {})
            : Apply(steps[i], trees[i], node, i < outer_steps ? root : view, store);
    if (!done) return failed(i);
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!Seal(steps[i], trees[i], more)) return failed(i);
  }
  // The old root lands on top of the new one, and is detached from there.
  if (::fchdir(root) != 0 || ::syscall(SYS_pivot_root, ".", ".") != 0 ||
      ::umount2(".", MNT_DETACH) != 0 || ::chdir("/") != 0) {
    return LaunchFailure{LaunchStep::kPivotRoot};
  }
  for (const int tree : trees) {
    if (tree >= 0) ::close(tree);
  }
  ::setrlimit(RLIMIT_NOFILE, &files);
  return std::nullopt;
}

}  // namespace cordon::enforcer
