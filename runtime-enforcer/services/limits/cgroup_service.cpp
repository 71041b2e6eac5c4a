#include "runtime-enforcer/services/limits/cgroup_service.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_table.h"
#include "runtime-enforcer/services/limits/hit_log.h"
#include "runtime-enforcer/services/limits/run_group.h"
#include "runtime-enforcer/services/limits/sampler.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

using audit::EventVerdict;
using Clock = std::chrono::steady_clock;

// The counters are polled, because v1 has no notification for a refused fork, and neither version
// has one for throttling.
constexpr std::chrono::milliseconds kPollPeriod{250};
// A large process takes a while to die.
constexpr std::chrono::seconds kLongestDeath{2};

std::string Cannot(const std::string& statement, const std::string& problem) {
  return "cannot enforce `" + statement + "`: " + problem;
}

// Whether the workload could open a folder of cgroup v2, if only with O_PATH.
llvm::Expected<bool> ReachesCgroups(const Job& job) {
  if (!TraitsOf(job.level).has_namespaces) return true;
  CORDON_ASSIGN(const Host host, Host::Current());
  CORDON_ASSIGN(const MountTable table, MountTable::Read());
  for (const Mount& mount : job.policy.mounts) {
    if (mount.kind != MountKind::kRead && mount.kind != MountKind::kWrite) continue;
    CORDON_ASSIGN(const std::string written, host.Expand(mount.source));
    const auto source = ToOptional(RealPath(written));
    if (source && std::ranges::any_of(table.mounts(), [&](const HostMount& other) {
          return other.type == "cgroup2" &&
                 (IsWithin(other.point, *source) || IsWithin(*source, other.point));
        })) {
      return true;
    }
  }
  return false;
}

// Runtimes such as the JVM and Go find their cgroups in mountinfo, and size themselves by the
// limits there. The JVM ignores cgroup v1 unless it finds every hierarchy that it knows. Those in
// which the run has no group hold other people's, so they are listed and cannot be read.
void ShowGroups(const RunGroup& group, Setup& setup) {
  const std::string usual = "/sys/fs/cgroup";
  const auto shows_its_own = [&](const Mount& mount) {
    const std::string target = Normalised(mount.target.ToString());
    return target.starts_with('/') && (IsWithin(target, usual) || IsWithin(usual, target));
  };
  if (std::ranges::any_of(setup.mounts, shows_its_own)) return;
  for (const auto& [name, folder, is_runs] : group.Views()) {
    const std::string target = name.empty() ? usual : ChildOf(usual, name);
    setup.mounts.push_back({.source = {.rest = folder.substr(1)},
                            .target = {.rest = target.substr(1)},
                            .noexec = true});
    if (!is_runs) setup.sources.only_listed.push_back(target);
  }
}

// A quota does not slow a real-time thread, which the caller may be or may have the right to
// become.
bool LeaveRealTime() {
  const rlimit none{0, 0};
  const sched_param ordinary{};
  const int policy = ::sched_getscheduler(0);
  return ::setrlimit(RLIMIT_RTPRIO, &none) == 0 &&
         ((policy != SCHED_FIFO && policy != SCHED_RR) ||
          ::sched_setscheduler(0, SCHED_OTHER, &ordinary) == 0);
}

class CgroupService : public Service, public Batcher, public HitWatcher {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    setup.start.observed.emplace_back("resource");
    limits_ = job.policy.limits;
    awaits_tracer_ = TakesCalls(job);
    // A cgroup would count runsc's threads. gVisor counts the workload's.
    if (TraitsOf(job.level).limits_pids_and_file_size) limits_->pids.reset();
    if (!limits_->memory && !limits_->cpu && !limits_->pids && !limits_->io)
      return llvm::Error::success();
    CORDON_ASSIGN(group_, RunGroup::Make(*limits_));
    CORDON_TRY(RefuseWhatIsNotHeld(job, setup.accept));
    if (group_->Mechanism().empty()) {
      group_.reset();
      return llvm::Error::success();
    }
    setup.start.mechanisms["cgroup"] = group_->Mechanism();
    const LevelTraits& level = TraitsOf(job.level);
    if (level.has_namespaces && !level.has_own_kernel) ShowGroups(*group_, setup);
    if (group_->VersionOf("cpu") != 0) {
      setup.hooks.push_back(
          {ChildHook::When::kWorkload, "give up real-time scheduling", {}, LeaveRealTime});
    }
    setup.hooks.push_back({ChildHook::When::kWorkload, "join the run's cgroups",
                           group_->SelfDescriptors(), [this] { return group_->JoinV1(); }});
    if (limits_->memory) memory_.emplace("memory", EventVerdict::kKill, *limits_->memory);
    if (limits_->pids) pids_.emplace("pids", EventVerdict::kDeny, *limits_->pids);
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    sampler_.Begin(run, group_.get());
    if (group_) run.Every(kPollPeriod, [this] { return Poll(); });
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(pid_t process) override {
    sampler_.Follow(process);
    return group_ ? group_->AddToV2(process) : llvm::Error::success();
  }

  llvm::Error CatchUp() override {
    if (!group_) return llvm::Error::success();
    if (!lost_) CORDON_TRY(Poll());
    if (memory_) CORDON_TRY(memory_->Flush(*run_));
    return pids_ ? pids_->Flush(*run_) : llvm::Error::success();
  }

  llvm::Error OnKilled(const Caller& victim) override {
    return Claim(memory_, &GroupHits::memory_kills, victim);
  }

  llvm::Error OnForkRefused(const Caller& parent) override {
    return Claim(pids_, &GroupHits::refused_forks, parent);
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    if (!group_) return llvm::Error::success();
    awaits_tracer_ = false;
    CORDON_TRY(CatchUp());

    audit::Outcome& outcome = end.outcome;
    if (outcome.kind == audit::OutcomeKind::kSignaled && outcome.signal == SIGKILL && last_kill_ &&
        Clock::now() - *last_kill_ < kLongestDeath) {
      outcome.kind = audit::OutcomeKind::kOutOfMemory;
      outcome.message = "the command ran out of memory and was killed by " + memory_->Limit();
      told_of_memory_ = true;
    }

    const GroupUse use = group_->Use();
    end.resources.peak_memory_bytes = use.peak_memory_bytes;
    end.resources.peak_pids = use.peak_pids;
    end.resources.read_bytes = use.read_bytes;
    end.resources.written_bytes = use.written_bytes;
    const audit::Event last = UsageEvent(use);
    return last.details.empty() ? llvm::Error::success() : run_->Journal(last);
  }

  std::string Summary() const override {
    std::string text;
    if (memory_ && !told_of_memory_) text += memory_->Summary("killed", "process", "processes");
    if (pids_) text += pids_->Summary("refused", "process or thread", "processes or threads");
    return text;
  }

 private:
  llvm::Error RefuseWhatIsNotHeld(const Job& job, AcceptMissing& accept) const {
    Refusals refusals(accept);
    for (const auto& [feature, statement, origin, problem] : group_->shortfalls())
      refusals.UnlessWaived(origin, Cannot(statement, problem), feature);

    const bool writes_to_disk = std::ranges::any_of(job.policy.mounts, [](const Mount& mount) {
      return mount.kind == MountKind::kWrite || mount.kind == MountKind::kOverlay ||
             mount.kind == MountKind::kKeep;
    });
    if (group_->VersionOf("io") == 1 && writes_to_disk) {
      refusals.UnlessWaived(limits_->io->origin, Cannot("io", std::string(kIoOnV1)),
                            Feature::kIoLimit);
    }

    // CLONE_INTO_CGROUP checks only who owns the other group, and ignores mounts and Landlock.
    const auto clone3 = GrantOrAskOf(job.policy.syscalls, "clone3");
    if (clone3 && group_->Mechanism().find("v2") != std::string::npos) {
      CORDON_ASSIGN(const bool reaches, ReachesCgroups(job));
      if (reaches) {
        refusals.Add(*clone3,
                     "with clone3 and a view of /sys/fs/cgroup, a process can leave its limits; "
                     "write `deny clone3 with ENOSYS quiet`");
      }
    }
    return refusals.Take();
  }

  // Gives one new hit, if the counter has one, to the process that the tracer has just seen.
  llvm::Error Claim(std::optional<HitLog>& log, uint64_t GroupHits::* counter, const Caller& who) {
    if (!log || lost_ || who.call == 0) return llvm::Error::success();
    CORDON_ASSIGN(const GroupHits hits, group_->Hits());
    return hits.*counter > log->total() ? log->Add(*run_, 1, who) : llvm::Error::success();
  }

  // If it is not clear which call caused a hit, the tracer first gets some time to claim it.
  llvm::Error Count(std::optional<HitLog>& log, uint64_t count,
                    std::optional<Clock::time_point>& unclaimed_since) {
    const std::optional<Clock::time_point> since = std::exchange(unclaimed_since, std::nullopt);
    if (!log || count <= log->total()) return llvm::Error::success();
    const int64_t call = since ? 0 : SoleCallOf(*run_);
    const Clock::time_point now = Clock::now();
    if (call != 0 || !awaits_tracer_ || now - since.value_or(now) >= kLongestDeath)
      return log->Add(*run_, count - log->total(), {.call = call});
    unclaimed_since = since.value_or(now);
    return llvm::Error::success();
  }

  llvm::Error Poll() {
    llvm::Expected<GroupHits> hits = group_->Hits();
    lost_ = !hits;
    if (lost_) return hits.takeError();
    if (memory_ && hits->memory_kills > memory_->total()) last_kill_ = Clock::now();
    CORDON_TRY(Count(memory_, hits->memory_kills, memory_unclaimed_));
    CORDON_TRY(Count(pids_, hits->refused_forks, pids_unclaimed_));
    // Throttling is the limit's purpose, and not a violation. The samples say how much there was.
    if (hits->throttled_periods == 0 || std::exchange(throttled_, true))
      return llvm::Error::success();
    return run_->Journal({.kind = audit::EventKind::kResource,
                          .target = "cpu",
                          .rule = limits_->cpu->origin.ToString()});
  }

  std::optional<Limits> limits_;
  LiveRun* run_ = nullptr;
  std::unique_ptr<RunGroup> group_;
  Sampler sampler_;
  std::optional<HitLog> memory_;
  std::optional<HitLog> pids_;
  std::optional<Clock::time_point> last_kill_;
  std::optional<Clock::time_point> memory_unclaimed_;
  std::optional<Clock::time_point> pids_unclaimed_;
  bool awaits_tracer_ = false;
  bool told_of_memory_ = false;
  bool throttled_ = false;
  bool lost_ = false;
};

}  // namespace

std::unique_ptr<Service> MakeCgroupService() { return std::make_unique<CgroupService>(); }

}  // namespace cordon::enforcer
