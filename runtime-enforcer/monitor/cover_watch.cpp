#include "runtime-enforcer/monitor/cover_watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "runtime-enforcer/sandbox/file_view.h"
#include "support/text.h"

namespace cordon::enforcer {

CoverWatch::CoverWatch(const std::vector<CoveredPath>& paths) {
  watched_.reserve(paths.size());
  for (const CoveredPath& path : paths) {
    watched_.push_back({path, path.absent ? std::nullopt : Identify(path.on_host)});
  }
}

std::optional<CoverWatch::Identity> CoverWatch::Identify(const std::string& path) {
  struct statx status = {};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) != 0)
    return std::nullopt;
  return Identity{status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
                  status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
}

llvm::Error CoverWatch::Begin(LiveRun& run) {
  run_ = &run;
  // A look costs about 2 µs a path, so this keeps the monitor under 2% of a core.
  const std::chrono::milliseconds period(50 + watched_.size() / 10);
  if (!watched_.empty()) run.Every(period, [this] { return Check(); });
  return llvm::Error::success();
}

llvm::Error CoverWatch::Check() {
  for (Watched& watched : watched_) {
    const CoveredPath& path = watched.path;
    if (watched.reported || Identify(path.on_host) == watched.identity) continue;
    watched.reported = true;
    CORDON_TRY(run_->Journal(
        {.kind = audit::EventKind::kFile,
         .target = path.inside,
         .rule = path.origin.ToString(),
         .details = {{"change", std::string(path.absent ? "created" : "replaced")}}}));
    if (!path.absent) {
      return At(path.origin,
                MakeError(Quoted(path.on_host) + " was replaced or removed during the run, "
                                                 "which took its cover away; the run was ended"));
    }
    summary_ += "cordon: " + Printable(path.origin.ToString()) + ": " + Quoted(path.inside) +
                " was absent, so `protect` did not cover it, and it was created during the run\n";
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
