#include "runtime-enforcer/launch/covers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "runtime-enforcer/launch/file_view.h"
#include "runtime-enforcer/launch/view_glob.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

llvm::Error CoverMatch(const WalkedPath& match, Kind kind, const Origin& origin,
                       const std::vector<MountStep>& steps, CoverSet& covers) {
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

Kind KindOf(const Cover& rule) {
  return rule.kind == Cover::Kind::kHide ? Kind::kHide : Kind::kProtect;
}

// A rule that names the host's side of a mount would match nothing, and so silently cover nothing.
llvm::Error RefuseHostSide(const Cover& rule, const Host& host, const std::vector<MountStep>& steps,
                           const CoverSet& covers) {
  for (const MountStep& step : steps) {
    if (!step.ShowsHostFiles() || step.source == step.target) continue;
    MountStep in_place = step;
    in_place.target = step.source;
    CORDON_ASSIGN(
        const Matches matches,
        ExpandInView(rule.pattern, host, {in_place, {.kind = Kind::kSkeleton, .target = "/"}}));
    for (const WalkedPath& match : matches.found) {
      if (!IsWithin(match.real, step.source)) continue;
      const std::string inside = Rebase(match.real, step.source, step.target);
      const bool exposed =
          (step.writable || KindOf(rule) == Kind::kHide) && &Providing(steps, inside) == &step;
      if (!exposed || covers.Holds(inside, KindOf(rule))) continue;
      return MakeError(Quoted(rule.pattern.ToString()) +
                       " matches nothing in the sandbox, where the host's " + Quoted(match.real) +
                       " is " + Quoted(inside) + "; name it as the workload sees it");
    }
  }
  return llvm::Error::success();
}

// A relative path starts at the host's current folder, which is rarely where the workload's files
// are.
llvm::Error RefuseAdrift(const Cover& rule, const Host& host, const std::vector<MountStep>& steps) {
  if (rule.pattern.base != Path::Base::kCurrent) return llvm::Error::success();
  CORDON_ASSIGN(const std::string inside, host.Inside(rule.pattern));
  const std::string fixed = inside.substr(0, inside.rfind('/', inside.find_first_of("*?[")));
  const auto meets = [&](const MountStep& step) {
    return step.ShowsHostFiles() && (IsWithin(inside, step.target) || IsWithin(step.target, fixed));
  };
  if (std::ranges::any_of(steps, meets)) return llvm::Error::success();
  return MakeError(
      "a relative path starts where Cordon is run, and the sandbox has none of the host's files "
      "at " +
      Quoted(inside) + "; name it as the workload sees it, from '/'");
}

llvm::Error ApplyRule(const Cover& rule, const Matches& matches,
                      const std::vector<MountStep>& steps, CoverSet& covers) {
  const Kind kind = KindOf(rule);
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

llvm::Error ApplyRules(const std::vector<Cover>& rules, const Host& host,
                       const std::vector<MountStep>& steps, CoverSet& covers) {
  std::vector<const Cover*> unmatched;
  for (const Cover& rule : rules) {
    llvm::Expected<Matches> matches = ExpandInView(rule.pattern, host, steps);
    CORDON_TRY(
        At(rule.origin, matches ? ApplyRule(rule, *matches, steps, covers) : matches.takeError()));
    if (matches->found.empty()) unmatched.push_back(&rule);
  }
  for (const Cover* const rule : unmatched) {
    CORDON_TRY(At(rule->origin, RefuseHostSide(*rule, host, steps, covers)));
    CORDON_TRY(At(rule->origin, RefuseAdrift(*rule, host, steps)));
  }
  return llvm::Error::success();
}

// A mount inside a writable one would be left behind if a folder above it could be renamed.
void PinNestedMounts(const std::vector<MountStep>& steps, CoverSet& covers) {
  for (const MountStep& step : steps) {
    if (step.make_target || step.target == "/") continue;
    const std::string parent = step.target.substr(0, std::max<size_t>(step.target.rfind('/'), 1));
    if (const std::optional<std::string> on_host = HostPathOf(steps, parent))
      covers.Follow(*on_host, Kind::kPin, step.origin);
  }
}

llvm::Error HideHostProc(const Host& host, CoverSet& covers) {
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
  CoverSet covers(steps, table);
  CORDON_TRY(ApplyRules(rules, host, steps, covers));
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
  for (const std::string& path : own.hidden) CORDON_TRY(follow(path, Kind::kHide));
  for (const std::string& file : own.policy_files) CORDON_TRY(follow(file, Kind::kProtect));
  for (const HostMount& mount : table.mounts()) {
    if (mount.IsKernelInterface()) covers.Follow(mount.point, Kind::kProtect);
  }
  PinNestedMounts(steps, covers);
  CORDON_TRY(HideHostProc(host, covers));
  CORDON_ASSIGN(const std::vector<MountStep> added, covers.Steps());
  for (MountStep& step : steps) step.buried = covers.IsBeneath(step.target, Kind::kHide);
  steps.insert(steps.end(), added.begin(), added.end());
  return covers.Watched();
}

}  // namespace cordon::enforcer
