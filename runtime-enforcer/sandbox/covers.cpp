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
#include "runtime-enforcer/sandbox/view_glob.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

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

// The host as it would look if the sandbox had only this mount, at its own path.
std::vector<MountStep> InPlace(MountStep step) {
  step.target = step.source;
  return {step, {.kind = Kind::kSkeleton, .target = "/"}};
}

// A rule that names the host's side of a mount would match nothing, and so silently cover nothing.
llvm::Error RefuseHostSide(const std::vector<Cover>& rules, const Host& host,
                           const std::vector<MountStep>& steps, const CoverSet& covers) {
  for (const MountStep& step : steps) {
    if (rules.empty() || !step.ShowsHostFiles() || step.source == step.target) continue;
    CORDON_ASSIGN(const std::vector<SearchHit> hits, ExpandInView(rules, host, InPlace(step)));
    for (const SearchHit& hit : hits) {
      const Cover& rule = rules[hit.rule];
      const std::string& real = hit.path.real;
      if (!IsWithin(real, step.source)) continue;
      const std::string inside = Rebase(real, step.source, step.target);
      const bool exposed =
          (step.writable || KindOf(rule) == Kind::kHide) && &Providing(steps, inside) == &step;
      if (!exposed || covers.Holds(inside, KindOf(rule))) continue;
      return At(rule.origin,
                MakeError(Quoted(rule.pattern.ToString()) +
                          " matches nothing in the sandbox, where the host's " + Quoted(real) +
                          " is " + Quoted(inside) + "; name it as the workload sees it"));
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

// Whether a rule leads into no mount, and does not seem to be meant for the host's own folder.
bool AimsAtNoMount(const Cover& rule, const std::vector<MountStep>& steps) {
  const auto [first, rest] = llvm::StringRef(rule.pattern.rest).split('/');
  const std::string top = "/" + first.str();
  const auto meets = [&](const MountStep& step) {
    return IsWithin(step.target, top) ||
           (step.target == "/" && step.ShowsHostFiles() && !step.is_root);
  };
  return rule.pattern.base == Path::Base::kRoot && !rule.optional && !rest.empty() &&
         std::ranges::none_of(steps, meets) &&
         (::access(top.c_str(), F_OK) != 0 || StartsWith(rest, "**"));
}

// "/workspace/.env" where the project is at "/w": the rule leads into no mount, and would match in
// one.
llvm::Error RefuseMisaimed(std::vector<Cover> rules, const Host& host,
                           const std::vector<MountStep>& steps, const CoverSet& covers) {
  std::erase_if(rules, [&](const Cover& rule) { return !AimsAtNoMount(rule, steps); });
  for (const MountStep& step : steps) {
    if (rules.empty() || step.kind != Kind::kBind || step.IsSystem() || !step.is_folder) continue;
    std::vector<Cover> meant = rules;
    for (Cover& rule : meant) {
      std::string& rest = rule.pattern.rest;
      rest.replace(0, rest.find('/'), EscapeGlob(step.target.substr(1)));
    }
    CORDON_ASSIGN(const std::vector<SearchHit> hits, ExpandInView(meant, host, steps));
    for (const SearchHit& hit : hits) {
      const Cover& rule = rules[hit.rule];
      if (hit.path.real.empty() || covers.Holds(hit.path.real, KindOf(rule))) continue;
      const std::string top = "/" + rule.pattern.rest.substr(0, rule.pattern.rest.find('/'));
      return At(rule.origin,
                MakeError("nothing is mounted at " + Quoted(top) + ", so this rule would leave " +
                          Quoted(hit.path.real) + " uncovered; write " +
                          Quoted(meant[hit.rule].pattern.ToString()) +
                          ", or add `optional` if that is meant"));
    }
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

llvm::Error ApplyOnHost(const std::vector<Cover>& rules, const Host& host, CoverFinder& finder,
                        CoverSet& covers) {
  std::vector<Cover> shallow;
  std::vector<Cover> deep;  // These search only what is mounted.
  for (const Cover& rule : rules) {
    if (!NamesHostFiles(rule) || (rule.pattern.base == Path::Base::kHome && host.home.empty()))
      continue;
    (rule.pattern.rest.find("**") == std::string::npos ? shallow : deep).push_back(rule);
  }
  constexpr auto kScope = CoverSearch::Scope::kHost;
  CORDON_TRY(finder.Add(shallow, {{.source = "/", .target = "/"}}, kScope, covers).takeError());
  for (const MountStep& step : finder.steps()) {
    if (step.ShowsHostFiles())
      CORDON_TRY(finder.Add(deep, InPlace(step), kScope, covers).takeError());
  }
  return llvm::Error::success();
}

llvm::Error ApplyRules(const std::vector<Cover>& rules, const Host& host, CoverFinder& finder,
                       CoverSet& covers) {
  const std::vector<MountStep>& steps = finder.steps();
  for (const Cover& rule : rules) CORDON_TRY(At(rule.origin, RefuseOwnFiles(rule, steps)));
  CORDON_ASSIGN(const std::vector<size_t> counts,
                finder.Add(rules, steps, CoverSearch::Scope::kSandbox, covers));
  std::vector<Cover> idle;
  for (size_t i = 0; i < rules.size(); ++i) {
    const Cover& rule = rules[i];
    if (counts[i] > 0) continue;
    if (rule.kind == Cover::Kind::kProtect && !rule.optional) {
      return At(rule.origin,
                MakeError("nothing in the sandbox matches " + Quoted(rule.pattern.ToString()) +
                          ", so there is nothing to protect; add `optional` if it may be absent"));
    }
    if (!NamesHostFiles(rule) && !StartsAnywhere(rule)) idle.push_back(rule);
  }
  CORDON_TRY(ApplyOnHost(rules, host, finder, covers));
  CORDON_TRY(RefuseHostSide(idle, host, steps, covers));
  for (const Cover& rule : idle) CORDON_TRY(At(rule.origin, RefuseAdrift(rule, host, steps)));
  return RefuseMisaimed(idle, host, steps, covers);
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

bool IsInWritableMount(const std::string& real, const MountTable& table,
                       const std::vector<MountStep>& steps) {
  return std::ranges::any_of(table.Aliases(real), [&](const std::string& alias) {
    return std::ranges::any_of(steps, [&](const MountStep& step) {
      return step.ShowsHostFiles() && step.writable && IsWithin(alias, step.source);
    });
  });
}

}  // namespace

bool OwnFiles::IgnoresModes() const {
  return (capabilities & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)) != 0;
}

llvm::Expected<std::unique_ptr<CoverFinder>> AddCovers(const std::vector<Cover>& rules,
                                                       const OwnFiles& own, const Host& host,
                                                       const MountTable& table,
                                                       std::vector<MountStep>& steps,
                                                       CoverHooks hooks) {
  CORDON_TRY(RefuseMountsOfTheStore(own.store, table, steps));
  auto finder = std::make_unique<CoverFinder>(host, table, steps, std::move(hooks));
  CoverSet covers = finder->NewSet();
  CORDON_TRY(ApplyRules(rules, host, *finder, covers));
  const auto follow = [&](const std::string& path, Kind kind) -> llvm::Error {
    const std::string absolute = path.starts_with('/') ? path : host.cwd + "/" + path;
    struct stat status;
    // A policy that came through a pipe has no file to protect.
    if (::stat(absolute.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))
      return llvm::Error::success();
    CORDON_ASSIGN(const WalkedPath walked, Walk(absolute));
    covers.Follow(walked.real, kind);
    for (const std::string& link : walked.links) covers.Follow(link, Kind::kPin);
    // Watching takes an inotify instance, and every run can see a Cordon that lies in /usr.
    if (kind == Kind::kProtect && !IsInWritableMount(walked.real, table, steps))
      return llvm::Error::success();
    return finder->AddHostFile(
        walked.real, kind == Kind::kHide ? Cover::Kind::kHide : Cover::Kind::kProtect, {}, covers);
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
  for (MountStep& cover : added)
    cover.as_device = own.IgnoresModes() || IsWithin(cover.target, "/proc");
  for (MountStep& step : steps) step.buried = covers.IsBeneath(step.target, Kind::kHide);
  steps.insert(steps.end(), added.begin(), added.end());
  return finder;
}

llvm::Expected<std::vector<MountStep>> PlainCovers(std::vector<Cover> rules, const Host& host,
                                                   const std::vector<MountStep>& steps) {
  std::erase_if(rules, [](const Cover& rule) { return rule.kind != Cover::Kind::kHide; });
  CORDON_ASSIGN(const MountTable table,
                rules.empty() ? llvm::Expected<MountTable>(MountTable("")) : MountTable::Read());
  CoverFinder finder(host, table, steps, {});
  CoverSet covers = finder.NewSet();
  CORDON_TRY(finder.Add(rules, steps, CoverSearch::Scope::kSandbox, covers).takeError());
  CORDON_TRY(HideHostProc(host, covers));
  CORDON_ASSIGN(std::vector<MountStep> added, covers.Steps());
  for (MountStep& cover : added) cover.as_device = true;  // No capability opens that.
  return added;
}

}  // namespace cordon::enforcer
