#include "runtime-enforcer/launch/covers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>

#include "runtime-enforcer/launch/file_view.h"
#include "runtime-enforcer/launch/view_glob.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

constexpr size_t kMaxCovers = 20000;  // The kernel allows a namespace 100,000 mounts.

class Covers {
 public:
  Covers(const std::vector<MountStep>& steps, const MountTable& table)
      : steps_(steps), table_(table) {}

  // Covers the object at a real host path, wherever the sandbox sees it. Returns one such place.
  std::optional<std::string> Follow(const std::string& real, Kind kind, const Origin& origin = {}) {
    std::optional<std::string> seen_at;
    for (const std::string& alias : table_.Aliases(real)) {
      struct stat status;
      // What the caller cannot reach, the workload cannot either.
      if (::lstat(alias.c_str(), &status) != 0) continue;
      for (const MountStep& step : steps_) {
        if (!step.ShowsHostFiles() || !IsWithin(alias, step.source)) continue;
        if (!step.writable && kind != Kind::kHide) continue;
        const std::string inside = Rebase(alias, step.source, step.target);
        if (&Providing(steps_, inside) != &step) continue;
        seen_at = inside;
        if (kind != Kind::kPin || inside != step.target)
          Put(inside, kind, S_ISDIR(status.st_mode), origin);
        if (!step.writable) continue;
        for (const std::string& folder : FoldersBetween(step.target, inside))
          Put(folder, Kind::kPin, true, origin);
      }
    }
    return seen_at;
  }

  // The same, and the monitor will notice if the host replaces the object.
  void FollowAndWatch(const std::string& real, Kind kind, const Origin& origin = {}) {
    if (const std::optional<std::string> inside = Follow(real, kind, origin))
      Watch({real, *inside, origin});
  }

  // The same, and covers each mount that shows only a part of the object.
  void FollowWhole(const std::string& real, Kind kind, const Origin& origin) {
    FollowAndWatch(real, kind, origin);
    std::vector<std::string> parts = table_.Aliases(real);
    for (const HostMount& mount : table_.mounts()) {
      if (mount.point == real || !IsWithin(mount.point, real)) continue;
      Follow(mount.point, kind, origin);
      std::ranges::move(table_.Aliases(mount.point), std::back_inserter(parts));
    }
    for (const MountStep& step : steps_) {
      const auto holds = [&](const std::string& part) { return IsWithin(step.source, part); };
      if (step.ShowsHostFiles() && std::ranges::any_of(parts, holds))
        Put(step.target, kind, step.is_folder, origin);
    }
  }

  void Put(const std::string& inside, Kind kind, bool is_folder, const Origin& origin = {}) {
    MountStep& cover = covers_[inside];
    if (kind > cover.kind)
      cover = {.kind = kind, .target = inside, .is_folder = is_folder, .origin = origin};
  }

  void Watch(const CoveredPath& path) { watched_.try_emplace(path.on_host, path); }

  std::vector<CoveredPath> Watched() const {
    std::vector<CoveredPath> paths;
    paths.reserve(watched_.size());
    for (const auto& [on_host, path] : watched_) paths.push_back(path);
    return paths;
  }

  // Whether a hidden folder lies on the way to `inside`.
  bool IsBuried(const std::string& inside) const {
    return std::ranges::any_of(FoldersBetween("/", inside), [&](const std::string& folder) {
      const auto cover = covers_.find(folder);
      return cover != covers_.end() && cover->second.kind == Kind::kHide;
    });
  }

  // The pins first, and otherwise outermost first.
  llvm::Expected<std::vector<MountStep>> Steps() const {
    std::vector<MountStep> pins;
    std::vector<MountStep> steps;
    for (const auto& [inside, cover] : covers_) {
      // A lookup starts beneath whatever is mounted over the root.
      if (inside == "/")
        return At(cover.origin, MakeError("cannot hide or protect the sandbox's whole root"));
      if (!IsBuried(inside)) (cover.kind == Kind::kPin ? pins : steps).push_back(cover);
    }
    steps.insert(steps.begin(), pins.begin(), pins.end());
    if (steps.size() <= kMaxCovers) return steps;
    return MakeError("`hide` and `protect` need more than " + std::to_string(kMaxCovers) +
                     " mounts; name folders instead of their files");
  }

 private:
  const std::vector<MountStep>& steps_;
  const MountTable& table_;
  std::map<std::string, MountStep> covers_;
  std::map<std::string, CoveredPath> watched_;
};

llvm::Error CoverMatch(const WalkedPath& match, Kind kind, const Origin& origin,
                       const std::vector<MountStep>& steps, Covers& covers) {
  for (const std::string& link : match.links) {
    const std::optional<std::string> on_host = HostPathOf(steps, link);
    if (!on_host) continue;
    covers.FollowAndWatch(*on_host, Kind::kPin, origin);
    if (&link != &match.links.back() || !match.real.empty()) continue;
    // It leads nowhere inside, but what it means on the host may be mounted at another path.
    llvm::Expected<WalkedPath> meant = Walk(*on_host);
    if (meant) covers.FollowWhole(meant->real, kind, origin);
    llvm::consumeError(meant.takeError());
  }
  if (match.real.empty()) return llvm::Error::success();
  const MountStep& provider = Providing(steps, match.real);
  if (IsWithin(match.real, "/proc") ||
      (IsWithin(match.real, "/dev") && provider.origin.file.empty())) {
    // A link such as `.bash_history -> /dev/null` has nothing more to cover.
    if (!match.links.empty()) return llvm::Error::success();
    return MakeError("cannot cover " + Quoted(match.real) +
                     ": the sandbox has its own /proc and /dev");
  }
  if (const std::optional<std::string> on_host = HostPathOf(steps, match.real)) {
    covers.FollowWhole(*on_host, kind, origin);
  } else {
    covers.Put(match.real, kind, provider.is_folder, origin);
  }
  for (const MountStep& step : steps) {
    if (!IsWithin(step.target, match.real)) continue;
    // A read-only folder needs no cover itself, but the mounts beneath it do.
    if (step.kind == Kind::kTmpfs) covers.Put(step.target, kind, true, origin);
    if (step.ShowsHostFiles() && !step.origin.file.empty())
      covers.FollowWhole(step.source, kind, origin);
  }
  return llvm::Error::success();
}

llvm::Error ApplyRule(const Cover& rule, const Host& host, const std::vector<MountStep>& steps,
                      Covers& covers) {
  const Kind kind = rule.kind == Cover::Kind::kHide ? Kind::kHide : Kind::kProtect;
  CORDON_ASSIGN(const Matches matches, ExpandInView(rule.pattern, host, steps));
  for (const WalkedPath& match : matches.found)
    CORDON_TRY(CoverMatch(match, kind, rule.origin, steps, covers));
  if (kind == Kind::kHide) return llvm::Error::success();
  if (matches.found.empty() && !rule.optional) {
    return MakeError("nothing in the sandbox matches " + Quoted(rule.pattern.ToString()) +
                     ", so there is nothing to protect; add `optional` if it may be absent");
  }
  if (!matches.absent) return llvm::Error::success();
  if (const std::optional<std::string> on_host = HostPathOf(steps, *matches.absent)) {
    covers.Watch({*on_host, *matches.absent, rule.origin, /*absent=*/true});
  }
  return llvm::Error::success();
}

// A mount inside a writable one would be left behind if a folder above it could be renamed.
void PinNestedMounts(const std::vector<MountStep>& steps, Covers& covers) {
  for (const MountStep& step : steps) {
    if (step.make_target || step.target == "/") continue;
    const std::string parent = step.target.substr(0, std::max<size_t>(step.target.rfind('/'), 1));
    if (const std::optional<std::string> on_host = HostPathOf(steps, parent))
      covers.Follow(*on_host, Kind::kPin, step.origin);
  }
}

llvm::Error HideHostProc(const Host& host, Covers& covers) {
  covers.Put(kPinStack, Kind::kHide, true);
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
      if (!step.ShowsHostFiles() || !IsWithin(step.source, alias)) continue;
      return At(step.origin, MakeError("cannot mount " + Quoted(step.source) +
                                       ": it is in Cordon's store, which no workload may see"));
    }
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<std::vector<CoveredPath>> AddCovers(const std::vector<Cover>& rules,
                                                   const OwnFiles& own, const Host& host,
                                                   const MountTable& table,
                                                   std::vector<MountStep>& steps) {
  CORDON_TRY(RefuseMountsOfTheStore(own.store, table, steps));
  Covers covers(steps, table);
  for (const Cover& rule : rules) CORDON_TRY(At(rule.origin, ApplyRule(rule, host, steps, covers)));
  const auto follow = [&](const std::string& path, Kind kind) -> llvm::Error {
    const std::string absolute = path.starts_with('/') ? path : host.cwd + "/" + path;
    struct stat status;
    // A policy that came through a pipe has no file to protect.
    if (::stat(absolute.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))
      return llvm::Error::success();
    CORDON_ASSIGN(const WalkedPath walked, Walk(absolute));
    covers.FollowAndWatch(walked.real, kind);
    for (const std::string& link : walked.links) covers.Follow(link, Kind::kPin);
    return llvm::Error::success();
  };
  CORDON_TRY(follow(own.store, Kind::kHide));
  for (const std::string& file : own.policy_files) CORDON_TRY(follow(file, Kind::kProtect));
  for (const HostMount& mount : table.mounts()) {
    if (mount.IsKernelInterface()) covers.Follow(mount.point, Kind::kProtect);
  }
  PinNestedMounts(steps, covers);
  CORDON_TRY(HideHostProc(host, covers));
  CORDON_ASSIGN(const std::vector<MountStep> added, covers.Steps());
  for (MountStep& step : steps) step.buried = covers.IsBuried(step.target);
  steps.insert(steps.end(), added.begin(), added.end());
  return covers.Watched();
}

}  // namespace cordon::enforcer
