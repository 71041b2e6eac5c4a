#include "runtime-enforcer/levels/host_level.h"

#include <sys/resource.h>

#include <algorithm>

#include "compiler/targets/lower.h"
#include "runtime-enforcer/admission/plan_cache.h"
#include "runtime-enforcer/levels/mount_facts.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/covers/cover_service.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/monitor/leftovers/amender.h"
#include "runtime-enforcer/monitor/monitor.h"
#include "runtime-enforcer/monitor/observe/observer.h"
#include "runtime-enforcer/monitor/observe/tripwire.h"
#include "runtime-enforcer/monitor/quick_stops.h"
#include "runtime-enforcer/monitor/terminal.h"
#include "runtime-enforcer/sandbox/command.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/egress/egress_service.h"
#include "support/text.h"

namespace cordon::enforcer {

HostLevel::HostLevel(const sigset_t& signal_mask) { launch_.signal_mask = signal_mask; }

HostLevel::~HostLevel() = default;

llvm::Error HostLevel::Prepare(const Job& job, Setup& setup, Services& services) {
  CORDON_TRY(RefuseNetworkStreams());
  launch_.landlock_abi = LandlockAbi();
  CORDON_ASSIGN(Host host, Host::Current());
  const std::string callers_home = host.home;
  CORDON_TRY(Confine(job, setup, host, services, launch_));

  CORDON_TRY(CheckCeilings(job.policy, launch_.mounts));

  std::vector<SyscallRule> guards = Guards(launch_);
  const InnerIds ids = InnerIdsOf(job.policy);
  std::ranges::move(AmendingGuards(ids), std::back_inserter(guards));
  auto amender = std::make_unique<Amender>(ids, launch_.mounts);
  amender_ = amender.get();
  services.insert(services.begin(), std::move(amender));
  CORDON_ASSIGN(std::vector<SyscallRule> observing, AddObserver(job, callers_home, host, services));
  std::ranges::move(observing, std::back_inserter(guards));
  FilterSpec spec = EnforcerFilter(job.policy.syscalls, launch_.mode, std::move(guards));
  AddCallGuards(job, spec);
  CORDON_ASSIGN(launch_.filter, CompileThroughCache(spec));
  CORDON_TRY(ResolveProcess(job, setup, host));
  CORDON_ASSIGN(sandbox_, Sandbox::Start(launch_));
  if (tripwire_) tripwire_->OnLaunched();
  plan_ = Lower(job.policy, job.level, std::move(spec), launch_.filter);
  Describe(job, setup.start);
  return llvm::Error::success();
}

llvm::Expected<std::vector<SyscallRule>> HostLevel::AddObserver(const Job& job,
                                                                const std::string& callers_home,
                                                                const Host& host,
                                                                Services& services) {
  const FileAudit depth = job.policy.audit.files.value;
  const bool traced = launch_.mode == FilterMode::kTraced;
  const bool trips =
      launch_.has_namespaces && depth >= FileAudit::kDenied && Tripwire::Fits(launch_.mounts);
  std::vector<SyscallRule> guards;
  if (!traced && !trips) return guards;

  const bool has_network = NeedsGateway(job.policy.network);
  auto observer = std::make_unique<Observer>(
      depth, launch_.mounts,
      launch_.has_namespaces ? FileJudge::Root::kOwn : FileJudge::Root::kHosts,
      FileAdvisor(job.policy, callers_home, has_network));
  if (traced) {
    CoverService* const covers = Covers();
    const Spared spared = !trips                    ? Spared::kNone
                          : covers->hides_by_name() ? Spared::kLooks
                                                    : Spared::kWalks;
    guards = ObservingGuards(covers != nullptr ? covers->Gate(depth) : depth, SparesConnects(job),
                             spared);
    // The listener needs a descriptor, and is made after the limit is set.
    const auto& files = job.policy.limits.files;
    launch_.has_quick_stops =
        (!files || files->value >= 64) && Quicken(guards, job.policy.syscalls);
    observer->set_gate(covers);
    observer_ = observer.get();
  }
  if (trips) {
    const std::string home = ToOptional(host.Inside({Path::Base::kHome})).value_or("");
    CORDON_ASSIGN(tripwire_, Tripwire::Plan(launch_, home, guards));
    observer->set_tripwire(tripwire_.get());
  }
  services.insert(services.begin(), std::move(observer));
  return guards;
}

llvm::Error HostLevel::ResolveProcess(const Job& job, const Setup& setup, const Host& host) {
  const Policy& policy = job.policy;
  if (policy.workdir) {
    launch_.workdir.origin = policy.workdir->origin;
    CORDON_ASSIGN(launch_.workdir.value, host.Inside(policy.workdir->value));
  } else {
    const bool stays = !launch_.has_namespaces && !host.cwd.empty();
    launch_.workdir.value = stays ? host.cwd : DefaultWorkdir(launch_.mounts, host);
  }
  launch_.hooks = setup.hooks;
  launch_.argv = job.command;
  launch_.env = BuildEnvironment(setup.env, host);
  launch_.candidates = Candidates(job.command.front(), launch_.env);
  launch_.capabilities = GrantedCapabilities(policy);

  launch_.terminal = DescribeTerminal(TerminalAccessOf(policy));
  if (policy.limits.time) launch_.time_limit = policy.limits.time->value;
  if (policy.limits.files) {
    rlimit current{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(RLIMIT_NOFILE, &current);
    launch_.max_files = std::min<uint64_t>(policy.limits.files->value, current.rlim_max);
  }
  return llvm::Error::success();
}

void HostLevel::Describe(const Job& job, audit::RunStart& start) const {
  const bool traced = launch_.mode == FilterMode::kTraced;
  start.plan_digest = PlanDigest(plan_);
  start.mounts = DescribeMounts(launch_.mounts);
  start.workdir = launch_.workdir.value;
  start.observed.emplace_back("syscall");
  if (traced) {
    start.observed.emplace_back("syscall-trap");
    std::ranges::move(Observer::Observed(job.policy.audit.files.value),
                      std::back_inserter(start.observed));
  }
  if (tripwire_ || (traced && job.policy.audit.files.value >= FileAudit::kDenied))
    start.mechanisms["file_observer"] = tripwire_ ? "tripwire" : "stops";
  start.mechanisms["landlock_abi"] = std::to_string(launch_.landlock_abi);
  start.mechanisms["syscall_monitor"] = traced ? "ptrace" : "notification";
  if (launch_.has_quick_stops) start.mechanisms["path_stops"] = "notification";
}

LevelResult HostLevel::Run(Session& session) {
  SyscallLog log(plan_.filter_spec,
                 [&](const audit::Event& event) { return session.Journal(event); });
  auto [end, interrupt] = Supervise(
      *sandbox_, launch_,
      {plan_.filter_spec, log, session, sandbox_->cookie(), observer_, Broker(launch_), amender_});
  if (end.outcome.kind == audit::OutcomeKind::kTimeLimit && !session.ending()) {
    end.outcome.message += " by " + Printable(plan_.limits.time->origin.ToString());
  }
  if (end.outcome.status == kExitNotFound && !end.executable)
    end.outcome.message += HintAtCallersPath(launch_.argv.front(), launch_.candidates);
  return {std::move(end), session.Summary(log.Summary()), interrupt};
}

}  // namespace cordon::enforcer
