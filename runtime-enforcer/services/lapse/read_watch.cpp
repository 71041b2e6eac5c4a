#include "runtime-enforcer/services/lapse/read_watch.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Cause = ReadWatch::Read::Cause;

// Nothing in the sandbox has more rights to another user's file than the monitor has.
bool IsOutOfReach(const std::string& path, const struct statx& status) {
  return status.stx_uid != ::geteuid() &&
         ::access(path.c_str(), S_ISDIR(status.stx_mode) ? X_OK : R_OK) != 0;
}

}  // namespace

ReadWatch::ReadWatch(Host host, MountTable table, const std::vector<MountStep>& steps)
    : host_(std::move(host)), table_(std::move(table)) {
  for (const MountStep& step : steps) {
    if (!step.IsCover()) mounts_.push_back(step);
    // A hidden file may be replaced, but a hidden folder stays so.
    if (step.Hides() && step.is_folder) hidden_.push_back(step.target);
  }
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status;
    if (::fstat(stream, &status) == 0 && S_ISREG(status.st_mode) &&
        (::fcntl(stream, F_GETFL) & O_ACCMODE) != O_WRONLY) {
      streams_.emplace_back(status.st_dev, status.st_ino);
    }
  }
}

llvm::Expected<bool> ReadWatch::Add(const Cover& rule) {
  CORDON_ASSIGN(ViewSearch search, ViewSearch::Make({rule}, host_, mounts_));
  Pattern& pattern = patterns_.emplace_back(Pattern{std::move(search)});
  CORDON_TRY(At(rule.origin, Search(pattern)));
  return pattern.has_watch;
}

llvm::Error ReadWatch::Search(Pattern& pattern) {
  llvm::Error failure = llvm::Error::success();
  llvm::Expected<std::vector<SearchHit>> hits =
      pattern.search.Everywhere(WatchingRoutes(pattern, failure));
  CORDON_TRY(llvm::joinErrors(std::move(failure), hits.takeError()));
  for (const SearchHit& hit : *hits) CORDON_TRY(WatchHit(pattern, hit.path));

  // An overlay that continues an earlier run shows that run's copies in place of the host's files.
  std::vector<MountStep> copies = mounts_;
  bool has_copies = false;
  for (MountStep& step : copies) {
    const std::string upper = step.layers + "/upper";
    if (step.layers.empty() || ::access(upper.c_str(), F_OK) != 0) continue;
    step.source = upper;
    has_copies = true;
  }
  if (!has_copies) return llvm::Error::success();
  CORDON_ASSIGN(const auto copied, ExpandInView({pattern.rule()}, host_, copies));
  for (const SearchHit& hit : copied) {
    for (const MountStep& step : copies) {
      const std::string& real = hit.path.real;
      const std::string& inside = IsWithin(step.target, real) ? step.target : real;
      if (real.empty() || step.layers.empty() || &Providing(copies, inside) != &step) continue;
      CORDON_TRY(
          WatchTree(pattern, {Rebase(inside, step.target, step.source), inside, true}, false));
    }
  }
  return llvm::Error::success();
}

SearchOptions ReadWatch::WatchingRoutes(Pattern& pattern, llvm::Error& failure) {
  const auto watch = [this, &pattern, &failure](const SearchPlace& place,
                                                const std::string& on_host) {
    struct statx status;
    if (failure || ::statx(AT_FDCWD, on_host.c_str(), 0, STATX_BASIC_STATS, &status) != 0 ||
        !S_ISDIR(status.stx_mode) || IsOutOfReach(on_host, status) || IsHidden(place.folder.real)) {
      return;
    }
    failure = Register(events_.AddFolder(on_host, FolderWatch::Depth::kNames), on_host,
                       {&pattern, place.folder.real, place});
  };
  return {.on_folder = watch, .heeds_signals = false};
}

llvm::Error ReadWatch::WatchHit(Pattern& pattern, const WalkedPath& hit) {
  if (hit.real.empty()) {
    // A link that leads nowhere inside. What it means on the host may be mounted at another path.
    const std::optional<std::string> link = HostPathOf(mounts_, hit.links.back());
    const std::optional<WalkedPath> meant = link ? ToOptional(Walk(*link)) : std::nullopt;
    return meant ? WatchMatch(pattern, meant->real, hit.links.back()) : llvm::Error::success();
  }
  if (const std::optional<std::string> on_host = HostPathOf(mounts_, hit.real)) {
    CORDON_TRY(WatchMatch(pattern, *on_host, hit.real));
  }
  for (const MountStep& step : mounts_) {
    if (step.kind == MountStep::Kind::kBind && !step.origin.file.empty() &&
        step.target != hit.real && IsWithin(step.target, hit.real)) {
      CORDON_TRY(WatchMatch(pattern, step.source, step.target));
    }
  }
  return llvm::Error::success();
}

llvm::Error ReadWatch::WatchMatch(Pattern& pattern, const std::string& on_host,
                                  const std::string& inside) {
  // Everyone opens these, so a link such as `.history -> /dev/null` would end the grant at once.
  if (IsWithin(on_host, "/proc") || (IsWithin(on_host, "/dev") && !IsWithin(on_host, "/dev/shm"))) {
    return llvm::Error::success();
  }
  return WatchTree(pattern, {on_host, inside, IsWritable(on_host, /*or_beneath=*/true)},
                   /*folder_is_watched=*/false);
}

// A folder's watch tells of each file that is opened by its name there. So a file needs a watch of
// its own only if it has another name, or could get one.
llvm::Error ReadWatch::WatchTree(Pattern& pattern, const Match& match, bool folder_is_watched) {
  const std::string& path = match.on_host;
  struct statx status;
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) != 0) {
    return errno == ENOENT ? llvm::Error::success() : SysError("watch for reads of", path);
  }
  if (S_ISLNK(status.stx_mode)) return llvm::Error::success();
  const dev_t device = makedev(status.stx_dev_major, status.stx_dev_minor);
  if (llvm::is_contained(streams_, std::pair<dev_t, ino_t>(device, status.stx_ino))) {
    Spend(pattern, match.inside, Cause::kPassedIn);
  }
  const bool is_folder = S_ISDIR(status.stx_mode);
  const bool has_one_name = status.stx_nlink == 1 && !match.can_be_linked &&
                            (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0;
  if ((!is_folder && folder_is_watched && has_one_name) || IsHidden(match.inside) ||
      IsOutOfReach(path, status)) {
    return llvm::Error::success();
  }
  CORDON_TRY(Register(events_.AddForReads(path), path, {&pattern, match.inside}));
  if (!is_folder) return llvm::Error::success();
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(path));
  for (const FolderEntry& entry : entries) {
    CORDON_TRY(WatchTree(
        pattern,
        {ChildOf(path, entry.name), ChildOf(match.inside, entry.name), match.can_be_linked},
        /*folder_is_watched=*/true));
  }
  return llvm::Error::success();
}

llvm::Error ReadWatch::Register(const FolderWatch::Watched* watched, const std::string& on_host,
                                Interest interest) {
  if (watched == nullptr && events_.is_partial()) {
    return MakeError(
        "`until read` needs more inotify watches than this user has left; name fewer "
        "files, or raise fs.inotify.max_user_watches and max_user_instances");
  }
  if (watched == nullptr) return SysError("watch for reads of", on_host);
  interest.pattern->has_watch = true;
  interests_[watched].push_back(std::move(interest));
  // Our own listings would fill the kernel's queue.
  if (interests_.size() % 1024 == 0) events_.Drain();
  return llvm::Error::success();
}

// An overlay writes to its copies, and never to the host's folder.
bool ReadWatch::IsWritable(const std::string& on_host, bool or_beneath) const {
  return llvm::any_of(table_.Aliases(on_host), [&](const std::string& alias) {
    return llvm::any_of(mounts_, [&](const MountStep& step) {
      return step.kind == MountStep::Kind::kBind && step.writable && step.layers.empty() &&
             (IsWithin(alias, step.source) || (or_beneath && IsWithin(step.source, alias)));
    });
  });
}

bool ReadWatch::IsHidden(const std::string& inside) const {
  return llvm::any_of(hidden_, [&](const std::string& folder) { return IsWithin(inside, folder); });
}

void ReadWatch::Start() { Handle(/*counts_opens=*/false); }

std::vector<ReadWatch::Read> ReadWatch::Take() {
  Handle(/*counts_opens=*/true);
  return std::exchange(reads_, {});
}

void ReadWatch::Handle(bool counts_opens) {
  for (const FolderWatch::Event& event : events_.Read()) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      for (Pattern& each : patterns_) {
        Spend(each, each.rule().pattern.ToString(), Cause::kLostEvents);
      }
    }
    const FolderWatch::Watched* const watched = events_.Find(event.watch);
    const bool is_new = (event.mask & (IN_CREATE | IN_MOVED_TO)) != 0;
    const bool is_read = counts_opens && (event.mask & (IN_OPEN | IN_ACCESS)) != 0;
    if (watched == nullptr || !(is_new || is_read)) continue;
    // A copy, because a new folder adds to them.
    for (const Interest& interest : std::vector(interests_[watched])) {
      if (interest.pattern->is_spent) continue;
      if (!interest.place) {
        Spend(*interest.pattern,
              event.name.empty() ? interest.inside : ChildOf(interest.inside, event.name),
              is_new ? Cause::kAppeared : Cause::kOpened);
      } else if (is_new) {
        OnNewName(interest, watched->on_host, event);
      }
    }
    // Further reads would only fill the queue, and so end the grants of other patterns.
    if (llvm::all_of(interests_[watched],
                     [](const Interest& each) { return each.pattern->is_spent; })) {
      ::inotify_rm_watch(events_.fd(), event.watch);
      interests_.erase(watched);
      events_.Remove(event.watch);
    }
  }
}

// What is in a new folder could be read before the folder is watched. Only where the workload
// cannot also remove it would a search still find it.
void ReadWatch::OnNewName(const Interest& route, const std::string& on_host,
                          const FolderWatch::Event& event) {
  Pattern& pattern = *route.pattern;
  const bool is_folder = (event.mask & IN_ISDIR) != 0;
  if (!pattern.search.GoesOn(*route.place, event.name, is_folder)) return;
  if (is_folder && !IsWritable(on_host, /*or_beneath=*/false)) {
    llvm::Error failure = llvm::Error::success();
    const auto hits = ToOptional(
        pattern.search.Beneath(*route.place, event.name, WatchingRoutes(pattern, failure)));
    const bool is_watched = !llvm::errorToBool(std::move(failure));
    const bool is_still_there = ::access(ChildOf(on_host, event.name).c_str(), F_OK) == 0;
    if (is_watched && is_still_there && hits && hits->empty()) return;
  }
  Spend(pattern, ChildOf(route.inside, event.name), Cause::kAppeared);
}

void ReadWatch::Spend(Pattern& pattern, const std::string& file, Cause cause) {
  if (std::exchange(pattern.is_spent, true)) return;
  ++spent_;
  reads_.push_back({pattern.rule(), file, cause});
}

}  // namespace cordon::enforcer
