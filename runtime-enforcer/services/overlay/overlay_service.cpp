// Gives a run's overlays a folder in the store, and lists what the workload left there.
#include "runtime-enforcer/services/overlay/overlay_service.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr std::string_view kUnnamed = "new-";
constexpr time_t kAbandonedSeconds = time_t{24} * 3600;

// Removes what a start or a discard that was killed left behind.
void Sweep(const std::string& changes) {
  llvm::Expected<std::vector<FolderEntry>> entries = ListFolder(changes);
  if (llvm::errorToBool(entries.takeError())) return;
  for (const FolderEntry& entry : *entries) {
    const std::string path = ChildOf(changes, entry.name);
    struct stat status;
    if ((entry.name.starts_with(kUnnamed) || entry.name.ends_with(".discarded")) &&
        ::lstat(path.c_str(), &status) == 0 &&
        status.st_ctime + kAbandonedSeconds < std::time(nullptr)) {
      llvm::consumeError(RemoveTree(path));
    }
  }
}

class OverlayService : public Service {
 public:
  ~OverlayService() override {
    if (!named_ && !set_.folder.empty()) llvm::consumeError(RemoveTree(set_.folder));
  }

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    const std::string changes = overlay::ChangesFolder(job.store);
    CORDON_TRY(MakeDirectories(changes, audit::kFolderMode));
    Sweep(changes);
    std::string folder = ChildOf(changes, std::string(kUnnamed) + "XXXXXX");
    if (::mkdtemp(folder.data()) == nullptr) return SysError("create", folder);
    CORDON_ASSIGN(set_, overlay::LockChangeSet(folder));
    set_.started =
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
    CORDON_ASSIGN(set_.guards, GuardsOf(job.policy));
    setup.sources.layers = folder;
    start_ = &setup.start;
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_id_ = run.recorder().run_id();
    for (const audit::MountFacts& mount : start_->mounts) {
      if (mount.kind == "overlay") set_.overlays.push_back({mount.source, mount.target});
      if (mount.kind == "overlay" || mount.kind == "read" || mount.kind == "write")
        set_.views.push_back({mount.source, mount.target});
    }
    return overlay::SaveStart(set_);
  }

  // Init has mounted the layers by now. From here on, a crash leaves them under the run's id.
  llvm::Error OnWorkloadReady(pid_t /*process*/) override {
    const std::string folder = ChildOf(ParentOf(set_.folder), run_id_);
    if (::rename(set_.folder.c_str(), folder.c_str()) != 0) return SysError("create", folder);
    set_.folder = folder;
    named_ = true;
    return llvm::Error::success();
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    if (!named_) return llvm::Error::success();
    CORDON_ASSIGN(set_.changes, overlay::Scan(set_));
    std::vector<audit::ChangeFacts>& facts = end.changes.emplace();
    for (const overlay::Change& change : set_.changes) {
      const overlay::View& view = set_.overlays[change.overlay];
      facts.push_back({view.target, Rebase(change.path, view.source, "/").substr(1),
                       std::string(change.Name()), change.after.digest});
    }
    return set_.changes.empty() ? overlay::Discard(set_) : overlay::SaveChanges(set_);
  }

 private:
  overlay::ChangeSet set_;
  const audit::RunStart* start_ = nullptr;
  std::string run_id_;
  bool named_ = false;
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

void AddOverlayServices(const Job& job, Services& services) {
  if (std::ranges::count(job.policy.mounts, MountKind::kOverlay, &Mount::kind) > 0)
    services.push_back(std::make_unique<OverlayService>());
}

}  // namespace cordon::enforcer
