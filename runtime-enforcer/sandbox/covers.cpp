#include "runtime-enforcer/sandbox/covers.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/glob.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/host_sockets.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "runtime-enforcer/sandbox/view_glob.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

llvm::Error CannotCoverOwn(const std::string& path) {
  return MakeError("cannot cover " + Quoted(path) + ": the sandbox has its own /proc and /dev");
}

// No wildcard lists what the sandbox itself has there, so such a rule would match nothing.
llvm::Error RefuseOwnFiles(const Cover& rule, const std::vector<MountStep>& steps) {
  const std::string pattern = rule.pattern.ToString();
  if (pattern.starts_with("/proc/")) return CannotCoverOwn(pattern);
  const std::optional<PathGlob> glob =
      pattern.starts_with("/dev/") ? ParsePathGlob(pattern) : std::nullopt;
  const auto is_matched = [&](const MountStep& step) {
    return step.origin.file.empty() && MatchedDepths(*glob, step.target).back();
  };
  return glob && std::ranges::any_of(steps, is_matched) ? CannotCoverOwn(pattern)
                                                        : llvm::Error::success();
}

llvm::Error CoverMatch(const WalkedPath& match, Kind kind, const Origin& origin,
                       const std::vector<MountStep>& steps, CoverSet& covers) {
  for (const std::string& link : match.links) {
    const std::optional<std::string> on_host = HostPathOf(steps, link);
    if (!on_host) continue;
    covers.FollowAndWatch(*on_host, Kind::kPin, origin);
    if (&link != &match.links.back() || !match.real.empty()) continue;
    // It leads nowhere inside, but what it means on the host may be mounted at another path.
    llvm::Expected<WalkedPath> meant = Walk(*on_host);
    if (meant && !IsWithin(meant->real, "/dev")) covers.FollowWhole(meant->real, kind, origin);
    llvm::consumeError(meant.takeError());
  }
  if (match.real.empty()) return llvm::Error::success();
  const MountStep& provider = Providing(steps, match.real);
  if (IsWithin(match.real, "/proc") ||
      (IsWithin(match.real, "/dev") && provider.origin.file.empty())) {
    // A link such as `.bash_history -> /dev/null` has nothing more to cover.
    if (!match.links.empty()) return llvm::Error::success();
    return CannotCoverOwn(match.real);
  }
  if (const std::optional<std::string> on_host = HostPathOf(steps, match.real)) {
    covers.FollowWhole(*on_host, kind, origin);
    // A folder above a mount may be only a stub, which the `root` itself lacks.
    const auto leads_to = [&](const MountStep& step) { return IsWithin(step.target, match.real); };
    if (provider.is_root && std::ranges::any_of(steps, leads_to))
      covers.Put(match.real, kind, true, origin);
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

// The host as it would look if the sandbox had only this mount, at its own path.
std::vector<MountStep> InPlace(MountStep step) {
  step.target = step.source;
  return {step, {.kind = Kind::kSkeleton, .target = "/"}};
}

// A rule that names the host's side of a mount would match nothing, and so silently cover nothing.
llvm::Error RefuseHostSide(const Cover& rule, const Host& host, const std::vector<MountStep>& steps,
                           const CoverSet& covers) {
  for (const MountStep& step : steps) {
    if (!step.ShowsHostFiles() || step.source == step.target) continue;
    CORDON_ASSIGN(const std::vector<Matches> matches, ExpandInView({rule}, host, InPlace(step)));
    for (const WalkedPath& match : matches.front().found) {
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

// "/workspace/.env" where the project is at "/w": the rule leads into no mount, and would match in
// one.
llvm::Error RefuseMisaimed(const Cover& rule, const Host& host, const std::vector<MountStep>& steps,
                           const CoverSet& covers) {
  const auto [first, rest] = llvm::StringRef(rule.pattern.rest).split('/');
  const std::string top = "/" + first.str();
  const auto meets = [&](const MountStep& step) {
    return IsWithin(step.target, top) ||
           (step.target == "/" && step.ShowsHostFiles() && !step.is_root);
  };
  if (rule.pattern.base != Path::Base::kRoot || rule.optional || rest.empty() ||
      std::ranges::any_of(steps, meets) ||
      (::access(top.c_str(), F_OK) == 0 && !StartsWith(rest, "**"))) {
    return llvm::Error::success();
  }
  for (const MountStep& step : steps) {
    if (step.kind != Kind::kBind || step.IsSystem() || !step.is_folder) continue;
    Cover meant = rule;
    meant.pattern.rest = EscapeGlob(step.target.substr(1)) + "/" + rest.str();
    CORDON_ASSIGN(const std::vector<Matches> matches, ExpandInView({meant}, host, steps));
    for (const WalkedPath& match : matches.front().found) {
      if (match.real.empty() || covers.Holds(match.real, KindOf(rule))) continue;
      return MakeError("nothing is mounted at " + Quoted(top) + ", so this rule would leave " +
                       Quoted(match.real) + " uncovered; write " +
                       Quoted(meant.pattern.ToString()) + ", or add `optional` if that is meant");
    }
  }
  return llvm::Error::success();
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
  for (const std::string& absent : matches.absent) {
    const std::optional<std::string> on_host = HostPathOf(steps, absent);
    if (on_host && Providing(steps, absent).layers.empty())
      covers.Watch({*on_host, absent, rule.origin, /*absent=*/true});
  }
  return llvm::Error::success();
}

// Such a pattern matches a file wherever its folder is mounted.
bool StartsAnywhere(const Cover& rule) {
  return rule.pattern.base == Path::Base::kRoot && rule.pattern.rest.starts_with("**");
}

// "~/.ssh" also means the caller's own, and the standard library cannot know where a policy mounts
// the host's files.
bool NamesHostFiles(const Cover& rule) {
  return rule.pattern.base == Path::Base::kHome ||
         (IsBuiltIn(rule.origin) && !StartsAnywhere(rule));
}

llvm::Error FollowOnHost(const std::vector<Cover>& rules, const Host& host,
                         const std::vector<MountStep>& view, CoverSet& covers) {
  CORDON_ASSIGN(const std::vector<Matches> matches,
                ExpandInView(rules, {host.cwd, host.home}, view));
  for (size_t i = 0; i < rules.size(); ++i) {
    for (const WalkedPath& match : matches[i].found) {
      if (!match.real.empty() && !IsWithin(match.real, "/dev") && !IsWithin(match.real, "/proc"))
        covers.FollowWhole(match.real, KindOf(rules[i]), rules[i].origin);
    }
  }
  return llvm::Error::success();
}

llvm::Error ApplyOnHost(const std::vector<Cover>& rules, const Host& host,
                        const std::vector<MountStep>& steps, CoverSet& covers) {
  std::vector<Cover> shallow;
  std::vector<Cover> deep;  // These search only what is mounted.
  for (const Cover& rule : rules) {
    if (!NamesHostFiles(rule) || (rule.pattern.base == Path::Base::kHome && host.home.empty()))
      continue;
    (rule.pattern.rest.find("**") == std::string::npos ? shallow : deep).push_back(rule);
  }
  CORDON_TRY(FollowOnHost(shallow, host, {{.source = "/", .target = "/"}}, covers));
  for (const MountStep& step : steps) {
    if (step.ShowsHostFiles() && !deep.empty())
      CORDON_TRY(FollowOnHost(deep, host, InPlace(step), covers));
  }
  return llvm::Error::success();
}

llvm::Error ApplyRules(const std::vector<Cover>& rules, const Host& host,
                       const std::vector<MountStep>& steps, CoverSet& covers) {
  for (const Cover& rule : rules) CORDON_TRY(At(rule.origin, RefuseOwnFiles(rule, steps)));
  CORDON_ASSIGN(const std::vector<Matches> matches, ExpandInView(rules, host, steps));
  for (size_t i = 0; i < rules.size(); ++i)
    CORDON_TRY(At(rules[i].origin, ApplyRule(rules[i], matches[i], steps, covers)));
  CORDON_TRY(ApplyOnHost(rules, host, steps, covers));
  for (size_t i = 0; i < rules.size(); ++i) {
    const Cover& rule = rules[i];
    if (!matches[i].found.empty() || NamesHostFiles(rule) || StartsAnywhere(rule)) continue;
    CORDON_TRY(At(rule.origin, RefuseHostSide(rule, host, steps, covers)));
    CORDON_TRY(At(rule.origin, RefuseAdrift(rule, host, steps)));
    CORDON_TRY(At(rule.origin, RefuseMisaimed(rule, host, steps, covers)));
  }
  return llvm::Error::success();
}

// A mount inside a writable one would be left behind if a folder above it could be renamed.
void PinNestedMounts(const std::vector<MountStep>& steps, CoverSet& covers) {
  for (const MountStep& step : steps) {
    if (step.make_target || step.target == "/") continue;
    const std::string parent = ParentOf(step.target);
    if (const std::optional<std::string> on_host = HostPathOf(steps, parent))
      covers.Follow(*on_host, Kind::kPin, step.origin);
  }
}

// Root's workload keeps root's user id, which is all that these files ask for. They are listed
// before the processes, which are slow to list, so the buffer is small and the first number ends
// the search.
llvm::Error HideRootOnlyProc(CoverSet& covers) {
  const UniqueFd proc(::open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 2048> buffer;
  while (const ssize_t size = ::getdents64(proc.get(), buffer.data(), buffer.size())) {
    if (size < 0) return SysError("list", "/proc");
    for (ssize_t at = 0; at < size;) {
      const auto* const entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += entry->d_reclen;
      if (llvm::isDigit(entry->d_name[0])) return llvm::Error::success();
      struct stat status;
      if (entry->d_type == DT_REG &&
          ::fstatat(proc.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
          (status.st_mode & S_IROTH) == 0) {
        covers.Put(std::string("/proc/") + entry->d_name, Kind::kHide, false);
      }
    }
  }
  return llvm::Error::success();
}

llvm::Error HideHostProc(const Host& host, CoverSet& covers) {
  covers.Put(kPinStack, Kind::kHide, true);
  for (const char* const path :
       {"/proc/acpi", "/proc/asound", "/proc/bus", "/proc/cmdline", "/proc/kallsyms", "/proc/keys",
        "/proc/sched_debug", "/proc/scsi"}) {
    struct stat status;
    if (::lstat(path, &status) == 0) covers.Put(path, Kind::kHide, S_ISDIR(status.st_mode));
  }
  return host.is_root ? HideRootOnlyProc(covers) : llvm::Error::success();
}

llvm::Error RefuseMountsOfTheStore(const std::string& store, const MountTable& table,
                                   const std::vector<MountStep>& steps) {
  for (const std::string& alias : table.Aliases(store)) {
    for (const MountStep& step : steps) {
      const bool is_image = step.is_root && IsWithin(step.source, store + "/images");
      if (!step.ShowsHostFiles() || is_image || step.is_kept || !IsWithin(step.source, alias))
        continue;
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
  if (own.landlock_abi < kLandlockAbiForSockets) {
    CORDON_ASSIGN(const std::set<std::string> sockets, FindHostSockets(steps, table));
    for (const std::string& socket : sockets) covers.Follow(socket, Kind::kHide);
  }
  PinNestedMounts(steps, covers);
  CORDON_TRY(HideHostProc(host, covers));
  CORDON_ASSIGN(std::vector<MountStep> added, covers.Steps());
  // Programs expect a file to stay a regular one, but these capabilities would open that.
  const bool ignores_modes =
      (own.capabilities & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)) != 0;
  for (MountStep& cover : added) cover.as_device = ignores_modes || IsWithin(cover.target, "/proc");
  for (MountStep& step : steps) step.buried = covers.IsBeneath(step.target, Kind::kHide);
  steps.insert(steps.end(), added.begin(), added.end());
  return covers.Watched();
}

llvm::Expected<std::vector<MountStep>> PlainCovers(std::vector<Cover> rules, const Host& host,
                                                   const std::vector<MountStep>& steps) {
  std::erase_if(rules, [](const Cover& rule) { return rule.kind != Cover::Kind::kHide; });
  CORDON_ASSIGN(const MountTable table,
                rules.empty() ? llvm::Expected<MountTable>(MountTable("")) : MountTable::Read());
  CoverSet covers(steps, table);
  if (!rules.empty()) {
    CORDON_ASSIGN(const std::vector<Matches> matches, ExpandInView(rules, host, steps));
    for (size_t i = 0; i < rules.size(); ++i)
      CORDON_TRY(At(rules[i].origin, ApplyRule(rules[i], matches[i], steps, covers)));
  }
  CORDON_TRY(HideHostProc(host, covers));
  CORDON_ASSIGN(std::vector<MountStep> added, covers.Steps());
  for (MountStep& cover : added) cover.as_device = true;  // No capability opens that.
  return added;
}

}  // namespace cordon::enforcer
