#include "runtime-enforcer/sandbox/file_view.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

struct Resolved {
  MountStep step;
  std::vector<std::string> links;  // The links on the way to the source.
};
using ByTarget = std::map<std::string, Resolved>;

void AddDevAndProc(std::vector<MountStep>& steps) {
  steps.push_back({.kind = Kind::kProc, .target = "/proc", .noexec = true});
  steps.push_back({.kind = Kind::kSkeleton, .target = "/dev", .noexec = true});
  steps.push_back({.kind = Kind::kDevpts, .target = "/dev/pts", .noexec = true});
  for (const char* const device :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    steps.push_back({.kind = Kind::kDevice,
                     .source = device,
                     .target = device,
                     .is_folder = false,
                     .noexec = true});
  }
  for (const auto& [link, text] : {std::pair{"/dev/fd", "/proc/self/fd"},
                                   {"/dev/stdin", "/proc/self/fd/0"},
                                   {"/dev/stdout", "/proc/self/fd/1"},
                                   {"/dev/stderr", "/proc/self/fd/2"},
                                   {"/dev/ptmx", "pts/ptmx"}}) {
    steps.push_back({.kind = Kind::kSymlink, .source = text, .target = link});
  }
}

llvm::Error CheckTarget(const Mount& mount, const std::string& target) {
  std::vector<MountStep> own;
  AddDevAndProc(own);
  const bool taken = std::ranges::any_of(own, [&](const MountStep& step) {
    return step.kind == Kind::kSkeleton ? target == step.target : IsWithin(target, step.target);
  });
  const bool fits_dev = mount.kind == MountKind::kDevice || mount.kind == MountKind::kSocket ||
                        IsWithin(target, "/dev/shm") ||
                        (mount.origin.file.empty() && IsWithin(target, "/dev/cordon"));
  if (taken || (IsWithin(target, "/dev") && !fits_dev)) {
    return MakeError("cannot mount at " + Quoted(target) +
                     ": the sandbox has its own /proc and /dev; a policy may add only /dev/shm, "
                     "and a `device` or `socket` that is not there yet");
  }
  return llvm::Error::success();
}

// Each kind of mount grants one kind of file, so that a reviewer sees what is granted.
llvm::Expected<Kind> CheckSource(MountKind kind, const std::string& path, mode_t mode) {
  if (kind == MountKind::kSocket) {
    if (S_ISSOCK(mode)) return Kind::kSocket;
    return MakeError(Quoted(path) + " is not a socket");
  }
  if (kind == MountKind::kDevice) {
    if (S_ISCHR(mode) || S_ISBLK(mode)) return Kind::kDevice;
    return MakeError(Quoted(path) + " is not a device");
  }
  if (S_ISDIR(mode) || S_ISREG(mode)) return Kind::kBind;
  return MakeError(Quoted(path) +
                   " is a device, socket or pipe; `read` and `write` take files and folders, and "
                   "`device` and `socket` take those");
}

// The kernel does not let an unprivileged user see what a mount covers, and an overlay's layer
// would show that.
llvm::Error CheckLayer(const MountStep& step, const MountTable& table) {
  const std::string problem = std::string("`") + (step.is_root ? "root" : "overlay") +
                              "` takes a folder with no mount beneath it, and ";
  if (!step.is_folder) return MakeError(problem + Quoted(step.source) + " is not a folder");
  for (const HostMount& mount : table.mounts()) {
    if (mount.point != step.source && IsWithin(mount.point, step.source))
      return MakeError(problem + Quoted(mount.point) + " is a mount");
  }
  return llvm::Error::success();
}

// Empty for an optional mount whose source is absent.
llvm::Expected<std::optional<Resolved>> ResolveOne(const Mount& mount, const Host& host,
                                                   const MountTable& table,
                                                   const FileSources& sources) {
  const bool is_overlay = mount.kind == MountKind::kOverlay;
  CORDON_CHECK(!is_overlay || !sources.layers.empty(), "an overlay has a place for its writes");
  MountStep step{.writable = is_overlay || mount.kind == MountKind::kWrite ||
                             mount.kind == MountKind::kTmpfs || mount.kind == MountKind::kKeep,
                 .noexec = mount.noexec,
                 .is_kept = mount.kind == MountKind::kKeep,
                 .origin = mount.origin};
  CORDON_ASSIGN(step.target, host.Inside(mount.target));
  CORDON_TRY(CheckTarget(mount, step.target));
  if (mount.kind == MountKind::kFile) {
    step.kind = Kind::kFile;
    step.source = mount.content;
    step.is_folder = false;
    return Resolved{std::move(step), {}};
  }
  if (mount.kind == MountKind::kTmpfs) {
    step.kind = Kind::kTmpfs;
    step.mode = mount.target.base == Path::Base::kHome ? "0700" : "1777";
    if (mount.size) {
      step.size = std::to_string(*mount.size);
      // An empty file takes about 1 KiB of the kernel's memory, which the size does not count.
      step.inodes = std::to_string(std::max<uint64_t>(*mount.size / 1024, 1024));
    }
    return Resolved{std::move(step), {}};
  }

  if (mount.source.base == Path::Base::kVariable && mount.optional &&
      llvm::errorToBool(host.Expand(mount.source).takeError())) {
    return std::nullopt;
  }
  CORDON_ASSIGN(const std::string written, host.Expand(mount.source));
  struct stat status;
  if (::stat(written.c_str(), &status) != 0) {
    if (errno != ENOENT && errno != ENOTDIR) return SysError("mount", written);
    if (mount.optional) return std::nullopt;
    return MakeError("the mount source " + Quoted(written) +
                     " does not exist; add `optional` if it may be absent");
  }
  CORDON_ASSIGN(step.kind, CheckSource(mount.kind, written, status.st_mode));
  CORDON_ASSIGN(WalkedPath walked, Walk(written));
  if (const HostMount* const holder = table.Holding(walked.real);
      step.writable && holder != nullptr && holder->IsKernelInterface()) {
    return MakeError("cannot mount " + Quoted(written) + " for writing: it is on " + holder->type +
                     ", which controls the host's kernel");
  }
  step.source = std::move(walked.real);
  step.is_folder = S_ISDIR(status.st_mode);
  if (is_overlay) {
    step.layers = sources.layers;
    if (mount.size) step.size = std::to_string(*mount.size);
    CORDON_TRY(CheckLayer(step, table));
  }
  return Resolved{std::move(step), std::move(walked.links)};
}

llvm::Error AddRoot(const Setting<std::string>& root, const MountTable& table, ByTarget& mounts) {
  if (const auto other = mounts.find("/"); other != mounts.end()) {
    return MakeError("`root` and the mount at " + Printable(other->second.step.origin.ToString()) +
                     " are both at '/'");
  }
  CORDON_ASSIGN(WalkedPath walked, Walk(root.value));
  const MountStep step{
      .source = walked.real, .target = "/", .is_root = true, .origin = root.origin};
  mounts.emplace("/", Resolved{step, std::move(walked.links)});
  return CheckLayer(step, table);
}

bool SameGrant(const MountStep& a, const MountStep& b) {
  return a.kind == b.kind && a.writable == b.writable && a.noexec == b.noexec && a.size == b.size &&
         a.layers == b.layers;
}

// Targets that differ as written can be the same once `~` and `.` are known.
llvm::Error Add(Resolved mount, const std::vector<LineageEntry>& lineage, ByTarget& mounts) {
  const auto found = mounts.find(mount.step.target);
  if (found == mounts.end() || Overrides(lineage, mount.step.origin, found->second.step.origin)) {
    const std::string target = mount.step.target;
    mounts.insert_or_assign(target, std::move(mount));
    return llvm::Error::success();
  }
  const MountStep& other = found->second.step;
  if (Overrides(lineage, other.origin, mount.step.origin) ||
      (SameGrant(other, mount.step) && other.source == mount.step.source)) {
    return llvm::Error::success();
  }
  return MakeError("this mount and the one at " + Printable(other.origin.ToString()) +
                   " have the same target here, " + Quoted(other.target));
}

// Whether `tree` itself grants the source of `step`, with no other mount over any part of it.
bool Shows(const MountStep& tree, const MountStep& step, const ByTarget& mounts) {
  if (!IsWithin(step.source, tree.source)) return false;
  const std::string inside = Rebase(step.source, tree.source, tree.target);
  return std::ranges::none_of(mounts, [&](const auto& entry) {
    const std::string& target = entry.first;
    return target != tree.target && target != step.target && IsWithin(target, tree.target) &&
           (IsWithin(inside, target) || IsWithin(target, inside));
  });
}

// An earlier run may have left a link in a writable tree, to have something else mounted.
llvm::Error RefusePlantedLinks(const Resolved& mount, const ByTarget& mounts) {
  for (const std::string& link : mount.links) {
    for (const auto& [target, other] : mounts) {
      if (other.step.kind == Kind::kBind && other.step.writable &&
          IsWithin(link, other.step.source) && !Shows(other.step, mount.step, mounts)) {
        return MakeError("the symbolic link " + Quoted(link) + " leads out of the writable mount " +
                         Quoted(other.step.source) + "; if that is meant, name " +
                         Quoted(mount.step.source) + " itself");
      }
    }
  }
  return llvm::Error::success();
}

const MountStep* Longest(const std::vector<MountStep>& steps, const std::string& path) {
  const MountStep* longest = nullptr;
  for (const MountStep& step : steps) {
    if (step.IsCover() || !IsWithin(path, step.target)) continue;
    if (longest == nullptr || step.target.size() > longest->target.size()) longest = &step;
  }
  return longest;
}

// Whether the step mounts a link, such as /bin, whose destination the sandbox already sees with
// the same rights. It then stays a link, so that relative paths through it mean what they did.
bool CanStayALink(const MountStep& step, const std::vector<MountStep>& steps) {
  if (step.kind != Kind::kBind || step.source == step.target || step.target == "/" ||
      !step.layers.empty())
    return false;
  const MountStep& holder = Providing(steps, step.source);
  if (holder.kind != Kind::kBind || holder.source != holder.target || !SameGrant(holder, step))
    return false;
  const bool nests = std::ranges::any_of(steps, [&](const MountStep& other) {
    return &other != &step && IsWithin(other.target, step.target);
  });
  llvm::Expected<std::string> real = RealPath(step.target);
  if (!real) llvm::consumeError(real.takeError());
  return !nests && real && *real == step.source;
}

// An earlier run wrote the kept folder, so no link in it is followed.
llvm::Error MakePlaceInKept(const MountStep& step, const MountStep& kept) {
  UniqueFd folder = OpenStrictly(AT_FDCWD, kept.source.c_str(), O_PATH | O_DIRECTORY);
  std::vector<std::string> places = FoldersBetween(kept.target, step.target);
  places.push_back(step.target);
  for (const std::string& place : places) {
    const std::string name = LeafOf(place);
    const bool is_folder = step.is_folder || place != step.target;
    if (is_folder) {
      ::mkdirat(folder.get(), name.c_str(), 0700);
    } else {
      ::mknodat(folder.get(), name.c_str(), S_IFREG | 0600, 0);
    }
    folder = OpenStrictly(folder.get(), name.c_str(), O_PATH | (is_folder ? O_DIRECTORY : 0));
    if (folder) continue;
    return MakeError("cannot mount at " + Quoted(step.target) +
                     ": an earlier run left something "
                     "else at " +
                     Quoted(place) + "; `cordon kept clear` empties the kept folder");
  }
  return llvm::Error::success();
}

// Appends `step` to the steps before it, saying how its mount point comes to be.
llvm::Error Place(MountStep step, std::vector<MountStep>& placed) {
  const MountStep& parent = Providing(placed, step.target);
  if (!parent.is_folder) {
    return MakeError("cannot mount at " + Quoted(step.target) + ": " + Quoted(parent.target) +
                     " is not a folder");
  }
  if (parent.kind != Kind::kBind || parent.is_root) {
    step.make_target = true;
    step.make_folders = FoldersBetween(parent.target, step.target);
    step.in_root_layer = parent.is_root;
    step.unmounted = step.kind == Kind::kFile
                         ? !parent.writable
                         : step.kind == Kind::kSkeleton && parent.kind == Kind::kSkeleton;
    if (parent.is_root) CORDON_TRY(RefuseLinksAbove(step, parent));
    placed.push_back(std::move(step));
    return llvm::Error::success();
  }
  if (parent.is_kept) CORDON_TRY(MakePlaceInKept(step, parent));
  const std::string on_host = Rebase(step.target, parent.target, parent.source);
  const std::string problem = "cannot mount at " + Quoted(step.target) + ", inside the mount of " +
                              Quoted(parent.source) + ": ";
  llvm::Expected<WalkedPath> walked = Walk(on_host);
  if (!walked) {
    return MakeError(problem + llvm::toString(walked.takeError()) +
                     "; create it first, because Cordon adds nothing to the host's folders");
  }
  if (step.kind == Kind::kSymlink) {
    if (!parent.writable && walked->real == step.source && on_host == step.target)
      return llvm::Error::success();
    step.kind = Kind::kBind;
  }
  if (!walked->links.empty()) {
    return MakeError(problem + Quoted(walked->links.front()) +
                     " is a symbolic link; use the path that it leads to");
  }
  if (struct stat status;
      ::stat(on_host.c_str(), &status) == 0 && S_ISDIR(status.st_mode) != step.is_folder) {
    return MakeError(problem + "one is a folder and the other is not");
  }
  placed.push_back(std::move(step));
  return llvm::Error::success();
}

}  // namespace

llvm::Error RefuseLinksAbove(const MountStep& step, const MountStep& root) {
  for (const std::string& folder : step.make_folders) {
    llvm::Expected<std::optional<std::string>> text = ReadLink(Rebase(folder, "/", root.source));
    if (llvm::errorToBool(text.takeError())) break;
    if (!*text) continue;
    return MakeError("cannot mount at " + Quoted(step.target) + ": in the `root`, " +
                     Quoted(folder) + " is a symbolic link to " + Quoted(**text) +
                     "; use the path that it leads to");
  }
  return llvm::Error::success();
}

llvm::Error At(const Origin& origin, llvm::Error error) {
  if (!error || origin.file.empty()) return error;
  return MakeError(Printable(origin.ToString()) + ": " + llvm::toString(std::move(error)));
}

llvm::Expected<std::vector<MountStep>> ResolveMounts(const std::vector<Mount>& mounts,
                                                     const std::vector<LineageEntry>& lineage,
                                                     const Host& host, const MountTable& table,
                                                     const FileSources& sources) {
  ByTarget by_target;
  for (const Mount& mount : mounts) {
    const bool is_system = IsBuiltIn(mount.origin) && mount.kind == MountKind::kRead &&
                           mount.source.base == Path::Base::kRoot && mount.source == mount.target;
    if (sources.root && is_system) continue;
    llvm::Expected<std::optional<Resolved>> resolved = ResolveOne(mount, host, table, sources);
    if (!resolved) {
      const bool at_home = mount.target.base == Path::Base::kHome && !host.home.empty();
      return At(mount.origin, MakeError(llvm::toString(resolved.takeError()) +
                                        (at_home ? " (HOME is " + Quoted(host.home) + ")" : "")));
    }
    if (*resolved) CORDON_TRY(At(mount.origin, Add(std::move(**resolved), lineage, by_target)));
  }
  if (sources.root) CORDON_TRY(At(sources.root->origin, AddRoot(*sources.root, table, by_target)));
  by_target.try_emplace("/", Resolved{{.kind = Kind::kSkeleton, .target = "/"}, {}});

  std::vector<MountStep> steps;
  for (const auto& [target, mount] : by_target) {
    CORDON_TRY(At(mount.step.origin, RefusePlantedLinks(mount, by_target)));
    steps.push_back(mount.step);
  }
  AddDevAndProc(steps);
  std::ranges::sort(steps, {}, &MountStep::target);

  std::vector<MountStep> placed = {steps.front()};
  for (size_t i = 1; i < steps.size(); ++i) {
    MountStep step = steps[i];
    if (CanStayALink(steps[i], steps)) step.kind = Kind::kSymlink;
    CORDON_TRY(At(steps[i].origin, Place(std::move(step), placed)));
  }
  for (const std::string& target : sources.only_listed) {
    if (Providing(placed, target).target == target)
      placed.push_back({.kind = Kind::kSkeleton, .target = target});
  }
  size_t overlays = 0;
  for (MountStep& step : placed) {
    if (!step.layers.empty()) step.layers = ChildOf(step.layers, std::to_string(overlays++));
  }
  if (sources.amend) CORDON_TRY(sources.amend(placed));
  return placed;
}

const MountStep& Providing(const std::vector<MountStep>& steps, const std::string& path) {
  const MountStep* const step = Longest(steps, path);
  CORDON_CHECK(step != nullptr, "something is mounted at the root");
  return *step;
}

std::string DefaultWorkdir(const std::vector<MountStep>& steps, const Host& host) {
  std::string workdir = "/";
  size_t closest = 0;
  for (const MountStep& step : steps) {
    if (step.kind != Kind::kBind || step.is_root || !IsWithin(host.cwd, step.source)) continue;
    std::string inside = Rebase(host.cwd, step.source, step.target);
    if (step.source.size() > closest && &Providing(steps, inside) == &step) {
      closest = step.source.size();
      workdir = std::move(inside);
    }
  }
  return workdir;
}

}  // namespace cordon::enforcer
