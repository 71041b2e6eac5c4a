#include "runtime-enforcer/services/snapshot/snapshot_service.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <deque>

#include "audit/store/layout.h"
#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/monitor/find_service.h"
#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/services/control/control_service.h"
#include "runtime-enforcer/services/snapshot/capture.h"
#include "runtime-enforcer/services/snapshot/files/pause.h"
#include "runtime-enforcer/services/snapshot/guest_folders.h"
#include "runtime-enforcer/services/snapshot/origin.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

audit::Event SavedEvent(const snapshot::Summary& summary, const std::string& user) {
  audit::Event event{.kind = audit::EventKind::kLifecycle,
                     .target = "snapshot",
                     .details = {{"phase", std::string("snapshot")},
                                 {"id", summary.id},
                                 {"digest", summary.digest},
                                 {"files", static_cast<int64_t>(summary.files)},
                                 {"bytes", static_cast<int64_t>(summary.bytes)},
                                 {"not_saved", summary.not_saved},
                                 {"by", user}}};
  if (!summary.name.empty()) event.details.push_back({"name", summary.name});
  if (!summary.parent.empty()) event.details.push_back({"parent", summary.parent});
  return event;
}

class SnapshotService : public Service, public Savable {
 public:
  SnapshotService(const Job& job, SnapshotRequest request, snapshot::Origin origin,
                  const Services& services)
      : job_(job),
        services_(services),
        request_(std::move(request)),
        catalog_(job.store),
        origin_(std::move(origin)) {}

  llvm::Error Prepare(const Job& /*job*/, Setup& setup) override {
    if (const snapshot::Summary& from = origin_.snapshot().summary; origin_)
      setup.start.snapshot = {from.id, from.name, from.digest, from.run};
    if (!request_.replaces.empty()) setup.start.labels[kReplacesLabel] = request_.replaces;
    start_ = &setup.start;
    setup.sources.amend = [this](std::vector<MountStep>& steps) { return Amend(steps); };
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    if (Lapses* const lapses = Among<Lapses>(services_); lapses != nullptr && origin_)
      lapses->Inherit(origin_.snapshot().reads);
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(pid_t process) override {
    if (in_guest()) return llvm::Error::success();
    workload_ = process;
    CORDON_TRY(private_folders_.Receive());
    return origin_.needs_copies() ? origin_.CopyInto(private_folders_) : llvm::Error::success();
  }

  // The last run to use a snapshot that has been removed frees its space.
  llvm::Error Finish(audit::RunEnd& /*end*/) override {
    waiting_.clear();
    private_folders_.Close();
    const bool was_removed = WasRemoved(origin_.snapshot()) || WasRemoved(saved_);
    origin_.Release();
    saved_.locks.clear();
    if (was_removed) llvm::consumeError(catalog_.Free());
    return llvm::Error::success();
  }

  std::optional<control::Recipe> Recall() const override {
    std::optional<control::Recipe> recipe = request_.recipe;
    if (!recipe) return recipe;
    recipe->folder = ToOptional(RealPath(".")).value_or("");
    recipe->umask = ::umask(0);
    ::umask(recipe->umask);
    recipe->variables = OwnVariables();
    recipe->snapshot = Previous().summary.id;
    return recipe;
  }

  llvm::Error Save(SaveOrder order) override {
    waiting_.push_back(std::move(order));
    return waiting_.size() == 1 ? StartNext() : llvm::Error::success();
  }

  bool is_saving() const override { return !waiting_.empty(); }

 private:
  bool in_guest() const { return TraitsOf(job_.level).is_machine; }

  bool WasRemoved(const snapshot::Snapshot& held) const {
    return !held.summary.id.empty() && !catalog_.Has(held.summary.id);
  }

  const snapshot::Snapshot& Previous() const {
    return saved_.summary.id.empty() ? origin_.snapshot() : saved_;
  }

  llvm::Error Amend(std::vector<MountStep>& steps) {
    CORDON_ASSIGN(guards_, GuardsOf(job_.policy));
    if (in_guest()) origin_.set_in_guest();
    CORDON_TRY(origin_.LayUnder(steps, guards_));
    if (!in_guest() && (request_.recipe || origin_.needs_copies()))
      CORDON_TRY(private_folders_.Ask(steps));
    if (request_.recipe) steps_ = steps;
    return in_guest() && origin_.needs_copies() ? origin_.PackForGuest(steps)
                                                : llvm::Error::success();
  }

  // Only a guest's answer takes more than one round of the loop, so only there do orders wait.
  llvm::Error StartNext() {
    while (!waiting_.empty()) {
      llvm::Error refusal = Start();
      if (!refusal && in_guest()) {
        return Among<snapshot::GuestFolders>(services_)->Pause(
            archive_.get(), std::exchange(guest_agrees_, false),
            [this](const std::string& failure) { return OnGuestPaused(failure); });
      }
      CORDON_TRY(Answer(refusal ? llvm::Expected<snapshot::Snapshot>(std::move(refusal))
                                : PauseAndCapture()));
    }
    return llvm::Error::success();
  }

  llvm::Error Start() {
    CORDON_TRY(catalog_.CheckNewName(waiting_.front().name));
    overlay::Sweep(overlay::ChangesFolder(job_.store));
    CORDON_ASSIGN(work_, overlay::WorkFolder::Make(overlay::ChangesFolder(job_.store)));
    if (!memory_) {
      CORDON_ASSIGN(memory_, MemoryFile());
    }
    if (!in_guest()) return llvm::Error::success();
    const std::string path = ChildOf(work_.folder.path(), "archive");
    archive_.Reset(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, audit::kFileMode));
    return archive_ ? llvm::Error::success() : SysError("create", path);
  }

  llvm::Error OnGuestPaused(const std::string& failure) {
    auto* const guest = Among<snapshot::GuestFolders>(services_);
    llvm::Expected<snapshot::Snapshot> captured =
        failure.empty() ? Capture(guest->memory_bytes()) : MakeError(failure);
    llvm::Error resumed = guest->Resume();
    CORDON_TRY(llvm::joinErrors(std::move(resumed), Answer(std::move(captured))));
    return StartNext();
  }

  llvm::Expected<snapshot::Snapshot> PauseAndCapture() {
    using snapshot::Pause;
    const auto scope =
        job_.level == Isolation::kGvisor ? Pause::Scope::kGvisor : Pause::Scope::kWorkload;
    CORDON_ASSIGN(const auto pause, Pause::Begin(IdsOf(workload_).host_parent, scope));
    return Capture(0);
  }

  llvm::Expected<snapshot::Snapshot> Capture(uint64_t guest_bytes) {
    CORDON_ASSIGN(snapshot::Snapshot captured,
                  snapshot::CaptureFiles(
                      {catalog_, steps_,
                       ChildOf(overlay::ChangesFolder(job_.store), run_->recorder().run_id()),
                       origin_.snapshot(), Previous(), private_folders_, archive_.get(),
                       guest_bytes, memory_.get(), waiting_.front().caller, work_.folder.path()}));
    snapshot::Summary& summary = captured.summary;
    summary.id = snapshot::NewId();
    summary.name = waiting_.front().name;
    summary.run = run_->recorder().run_id();
    summary.parent = Previous().summary.id;
    summary.time = audit::FormatTime(audit::Now());
    for (const MountStep& step : steps_) {
      if (snapshot::IsPrivateFolder(step) || !step.layers.empty()) {
        summary.folders.push_back(step.target);
      } else if (step.writable) {
        summary.not_saved.push_back(step.target);
      }
    }
    captured.guards = guards_;
    return captured;
  }

  // A snapshot that fails is the caller's to know, but a journal that fails ends the run.
  llvm::Error Answer(llvm::Expected<snapshot::Snapshot> captured) {
    const SaveOrder order = std::move(waiting_.front());
    waiting_.pop_front();
    const overlay::WorkFolder work = std::move(work_);
    archive_.Reset();
    if (!captured) return order.reply(control::Refused{llvm::toString(captured.takeError())});
    if (Lapses* const lapses = Among<Lapses>(services_)) {
      CORDON_ASSIGN(captured->reads, lapses->History());
    }
    // Nothing tells what the earlier runs read before they wrote the overlays.
    if (start_->labels.contains(kContinuesLabel)) captured->reads.unread.clear();
    bool journal_failed = false;
    llvm::Expected<snapshot::HeldSnapshot> held =
        catalog_.Publish(*captured, work.folder.path(), [&] {
          llvm::Error error = run_->Journal(SavedEvent(captured->summary, order.user));
          journal_failed = static_cast<bool>(error);
          return error;
        });
    if (journal_failed) return held.takeError();
    if (!held) return order.reply(control::Refused{llvm::toString(held.takeError())});
    guest_agrees_ = true;
    const bool was_removed = WasRemoved(std::exchange(saved_, std::move(*held)));
    CORDON_TRY(order.reply(saved_.summary));
    if (was_removed) llvm::consumeError(catalog_.Free());
    return llvm::Error::success();
  }

  const Job& job_;
  const Services& services_;
  SnapshotRequest request_;
  snapshot::Catalog catalog_;
  snapshot::Origin origin_;
  snapshot::HeldSnapshot saved_;  // The latest. The next one is built on its layers.
  std::vector<MountStep> steps_;
  std::vector<overlay::Guard> guards_;
  snapshot::PrivateFolders private_folders_;
  const audit::RunStart* start_ = nullptr;
  LiveRun* run_ = nullptr;
  pid_t workload_ = 0;
  UniqueFd memory_;
  std::deque<SaveOrder> waiting_;  // The first is under way, and has the next two members.
  overlay::WorkFolder work_;
  UniqueFd archive_;
  bool guest_agrees_ = true;  // Whether what the guest last sent or received is Previous().
};

}  // namespace

llvm::Expected<std::optional<SavedOverlays>> AddSnapshotServices(const Job& job,
                                                                 SnapshotRequest request,
                                                                 Services& services) {
  if (request.from.empty() && !request.recipe) return std::nullopt;
  if (!TraitsOf(job.level).has_namespaces) {
    return MakeError("a sandbox at level " + std::string(IsolationName(job.level)) +
                     " cannot start from a snapshot, because it has no mounts of its own; add "
                     "--isolation namespace");
  }
  CORDON_ASSIGN(snapshot::Origin origin, snapshot::Origin::Open(snapshot::Catalog(job.store),
                                                                request.from, request.replaces));
  std::optional<SavedOverlays> overlays = origin.Overlays();
  services.push_back(
      std::make_unique<SnapshotService>(job, std::move(request), std::move(origin), services));
  return overlays;
}

}  // namespace cordon::enforcer
