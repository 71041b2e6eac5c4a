// Gives a run's overlays a folder in the store, or that of the run which it continues, and lists
// what the workload left there.
#include "runtime-enforcer/services/overlay/overlay_service.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <list>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/plural.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/monitor/standby.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/saved_layers.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "runtime-enforcer/services/overlay/size_watch.h"
#include "runtime-enforcer/services/overlay/stand_ins.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// Held back while the workload runs. If it fills the store's disk, this is room for the record, the
// list of changes and a review.
constexpr off_t kReserveBytes = off_t{4} << 20;

// The real paths, sorted. An absent source is for the sandbox to report.
llvm::Expected<std::vector<std::string>> OverlaySources(const Policy& policy) {
  CORDON_ASSIGN(const Host host, Host::Current());
  std::vector<std::string> sources;
  for (const Mount& mount : policy.mounts) {
    if (mount.kind != MountKind::kOverlay) continue;
    CORDON_ASSIGN(const std::string written, host.Expand(mount.source));
    if (const auto real = ToOptional(RealPath(written))) sources.push_back(*real);
  }
  std::ranges::sort(sources);
  return sources;
}

std::vector<std::string> SourcesOf(const std::vector<overlay::View>& views) {
  std::vector<std::string> sources;
  sources.reserve(views.size());
  for (const overlay::View& view : views) sources.push_back(view.source);
  return sources;
}

template <typename T>
void AddIfNew(std::vector<T>& list, const T& item) {
  if (!llvm::is_contained(list, item)) list.push_back(item);
}

int64_t NowInNanoseconds() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

class OverlayService : public Service, public Perishable {
 public:
  OverlayService(std::string continues, std::optional<SavedOverlays> saved)
      : continues_(std::move(continues)), saved_(std::move(saved)) {}

  ~OverlayService() override {
    if (!named_ && !earlier_run_.empty()) llvm::consumeError(RemoveTree(set_.LaunchFolder()));
  }

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    const std::string changes = overlay::ChangesFolder(job.store);
    overlay::Sweep(changes);
    CORDON_ASSIGN(const std::vector<std::string> sources, OverlaySources(job.policy));
    if (!continues_.empty()) CORDON_TRY(TakeOver(job.store, sources));
    set_.resumed = NowInNanoseconds();
    if (earlier_run_.empty()) {
      CORDON_ASSIGN(fresh_, overlay::WorkFolder::Make(changes));
      set_.folder = fresh_.folder.path();
      set_.started = set_.resumed;
      if (saved_) CORDON_TRY(StartFromSnapshot());
    } else {
      setup.start.labels[kContinuesLabel] = earlier_run_;
    }
    CORDON_ASSIGN(const std::vector<overlay::Guard> guards, GuardsOf(job.policy));
    for (const overlay::Guard& guard : guards) AddIfNew(set_.guards, guard);
    CORDON_TRY(PrepareLaunch(sources));
    setup.sources.layers = set_.folder;
    start_ = &setup.start;
    policy_ = &job.policy;
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    run_id_ = run.recorder().run_id();
    std::vector<overlay::View> overlays;
    for (const audit::MountFacts& mount : start_->mounts) {
      if (mount.kind == "overlay") overlays.push_back({mount.source, mount.target});
      if (mount.kind == "overlay" || mount.kind == "read" || mount.kind == "write")
        AddIfNew(set_.views, {mount.source, mount.target, mount.kind == "read"});
    }
    // The layers are numbered in the order of their targets.
    if (!earlier_run_.empty() && SourcesOf(overlays) != SourcesOf(set_.overlays))
      return OtherOverlays(earlier_run_);
    set_.overlays = std::move(overlays);
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(pid_t /*process*/) override {
    return WhenInUse(*run_, [this, was_on_standby = run_->recorder().is_reserved()] {
      // What the host changed during the standby is no race with the workload.
      if (was_on_standby) set_.started = set_.resumed = NowInNanoseconds();
      return NameFolder();
    });
  }

  bool IsStale() const override { return overlay::StandInsAreStale(set_); }

  // Init has mounted the layers by now. From here on, a crash leaves them under the run's id.
  llvm::Error NameFolder() {
    if (!earlier_run_.empty()) {
      set_.continues.push_back(earlier_run_);
      CORDON_TRY(overlay::Reopen(set_));
    }
    CORDON_TRY(overlay::SaveStart(set_));
    const std::string folder = ChildOf(ParentOf(set_.folder), run_id_);
    if (::rename(set_.folder.c_str(), folder.c_str()) != 0) return SysError("create", folder);
    fresh_.folder.Keep();
    set_.folder = folder;
    named_ = true;
    return WatchSizes();
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    if (!named_) return llvm::Error::success();
    for (SizeWatch& watch : sizes_) CORDON_TRY(watch.Finish(end.outcome));
    if (saved_) {
      // The record names the snapshot, so it lists only what this run has changed.
      CORDON_TRY(RemoveTree(set_.LaunchFolder()));
      CORDON_ASSIGN(set_.changes, overlay::ScanOwnChanges(set_));
    } else {
      CORDON_TRY(overlay::Conclude(set_));
    }
    std::vector<audit::ChangeFacts>& facts = end.changes.emplace();
    for (const overlay::Change& change : set_.changes) {
      const overlay::View& view = set_.overlays[change.overlay];
      facts.push_back({view.target, Rebase(change.path, view.source, "/").substr(1),
                       std::string(change.Name()), change.after.digest});
    }
    return set_.changes.empty() && !saved_ ? overlay::RemoveKept(set_.folder)
                                           : llvm::Error::success();
  }

  std::string Summary() const override { return notes_; }

 private:
  llvm::Error WatchSizes() {
    CORDON_ASSIGN(Host host, Host::Current());
    if (policy_->user) host.inner_home = HomeOf(policy_->user->value);
    for (const Mount& mount : policy_->mounts) {
      if (mount.kind != MountKind::kOverlay || !mount.size) continue;
      CORDON_ASSIGN(const std::string target, host.Inside(mount.target));
      for (size_t i = 0; i < set_.overlays.size(); ++i) {
        if (set_.overlays[i].target == target)
          sizes_.emplace_back(Setting<uint64_t>{*mount.size, mount.origin}, set_.Upper(i), *run_);
      }
    }
    return llvm::Error::success();
  }

  llvm::Error OtherOverlays(const std::string& run) const {
    std::vector<std::string> mounts;
    mounts.reserve(set_.overlays.size());
    for (const overlay::View& view : set_.overlays)
      mounts.push_back(Quoted(view.source) + " at " + Quoted(view.target));
    return MakeError("to continue run " + run +
                     ", the policy needs the same overlays: " + llvm::join(mounts, ", "));
  }

  llvm::Error TakeOver(const std::string& store, const std::vector<std::string>& sources) {
    CORDON_ASSIGN(const std::string run, overlay::FindKeptRun(store, continues_));
    const std::string folder = ChildOf(overlay::ChangesFolder(store), run);
    if (!audit::Exists(folder)) {
      notes_ += "cordon: run " + run + " had no changes left, so this run started without any\n";
      return llvm::Error::success();
    }
    CORDON_ASSIGN(set_, overlay::OpenChangeSet(folder));
    std::vector<std::string> earlier_sources = SourcesOf(set_.overlays);
    std::ranges::sort(earlier_sources);
    if (earlier_sources != sources) return OtherOverlays(run);
    earlier_run_ = run;
    // The host may have changed since, and some changes may have been applied.
    CORDON_ASSIGN(set_.changes, overlay::Scan(set_, set_.changes));
    // Overlayfs will not mount a volatile layer again with its old work folder.
    for (size_t i = 0; i < set_.overlays.size(); ++i)
      CORDON_TRY(RemoveTree(ChildOf(ParentOf(set_.Upper(i)), "work")));
    return RemoveTree(set_.LaunchFolder());
  }

  // The times stay those of the saved run, so that `apply` sees what the host has changed since.
  llvm::Error StartFromSnapshot() {
    CORDON_TRY(overlay::ShareStart(saved_->start, set_.folder));
    CORDON_TRY(overlay::ReadStart(set_));
    set_.continues.clear();
    set_.saved = saved_->layers;
    if (set_.saved.size() == set_.overlays.size()) return llvm::Error::success();
    return SysError("read", saved_->start, EBADMSG);
  }

  llvm::Error PrepareLaunch(const std::vector<std::string>& sources) {
    CORDON_TRY(MakeDirectories(set_.LaunchFolder(), audit::kFolderMode));
    for (const std::string& source : sources) {
      // Overlayfs refuses a lower layer that lies inside another.
      if (IsWithin(set_.folder, source)) continue;
      CORDON_ASSIGN(const std::vector<std::string> left_out, overlay::MakeStandIns(set_, source));
      if (left_out.empty()) continue;
      notes_ += "cordon: the workload could not change " +
                audit::Plural(left_out.size(), "large file") +
                " of another user or group, such as " + Quoted(left_out.front()) + "\n";
    }
    return Reserve();
  }

  llvm::Error Reserve() const {
    if (rlimit size; ::getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < kReserveBytes)
      return llvm::Error::success();
    const std::string path = ChildOf(set_.LaunchFolder(), "reserve");
    const UniqueFd reserve = OpenStrictly(AT_FDCWD, path.c_str(), O_WRONLY | O_CREAT);
    if (!reserve) return SysError("create", path);
    // A disk that has no such room now may still have enough for the run.
    if (::fallocate(reserve.get(), 0, 0, kReserveBytes) != 0) ::unlink(path.c_str());
    return llvm::Error::success();
  }

  std::string continues_;    // As the user named it.
  std::string earlier_run_;  // Its id, if it had changes.
  std::optional<SavedOverlays> saved_;
  overlay::WorkFolder fresh_;
  overlay::ChangeSet set_;
  const audit::RunStart* start_ = nullptr;
  const Policy* policy_ = nullptr;
  LiveRun* run_ = nullptr;
  std::list<SizeWatch> sizes_;
  std::string run_id_;
  bool named_ = false;
  std::string notes_;
};

}  // namespace

llvm::Expected<std::vector<overlay::Guard>> GuardsOf(const Policy& policy) {
  CORDON_ASSIGN(const Host host, Host::Current());
  std::vector<overlay::Guard> guards;
  for (const Cover& cover : policy.covers) {
    overlay::Guard guard{cover.kind == Cover::Kind::kHide ? "hide" : "protect", "",
                         cover.pattern.rest, cover.origin.ToString()};
    if (policy.user && cover.pattern.base == Path::Base::kHome) {
      guards.emplace_back(guard).folder = HomeOf(policy.user->value);
      if (host.home.empty()) continue;
    }
    CORDON_ASSIGN(guard.folder, host.Inside({cover.pattern.base, ""}));
    guards.push_back(guard);
    // A change has the host's real path, and HOME may pass through a link.
    llvm::Expected<std::string> real = RealPath(guard.folder);
    if (real && *real != guard.folder) guards.emplace_back(guard).folder = *real;
    llvm::consumeError(real.takeError());
  }
  return guards;
}

bool HasOverlay(const Policy& policy) {
  return std::ranges::count(policy.mounts, MountKind::kOverlay, &Mount::kind) > 0;
}

llvm::Error CheckContinuable(const Policy& policy, const std::string& continues) {
  if (continues.empty() || HasOverlay(policy)) return llvm::Error::success();
  return MakeError("--continue needs a policy with an `overlay` mount");
}

llvm::Error AddOverlayServices(const Job& job, const std::string& continues,
                               std::optional<SavedOverlays> saved, Services& services) {
  if (HasOverlay(job.policy))
    services.push_back(std::make_unique<OverlayService>(continues, std::move(saved)));
  return CheckContinuable(job.policy, continues);
}

}  // namespace cordon::enforcer
