// Level `gvisor`: the workload runs on gVisor's kernel, under the same filter as at `namespace`,
// and runsc runs in a sandbox of Cordon's own.
#include <algorithm>

#include <climits>

#include "compiler/targets/lower.h"
#include "runtime-enforcer/admission/plan_cache.h"
#include "runtime-enforcer/levels/gvisor/guest_link.h"
#include "runtime-enforcer/levels/gvisor/outer_sandbox.h"
#include "runtime-enforcer/levels/gvisor/runsc.h"
#include "runtime-enforcer/levels/level.h"
#include "runtime-enforcer/levels/mount_facts.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/covers/cover_service.h"
#include "runtime-enforcer/monitor/leftovers/amender.h"
#include "runtime-enforcer/monitor/leftovers/lost_work.h"
#include "runtime-enforcer/monitor/minimum.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/monitor/terminal.h"
#include "runtime-enforcer/monitor/tracer.h"
#include "runtime-enforcer/sandbox/command.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/egress/egress_service.h"
#include "runtime-enforcer/services/lapse/lapse_service.h"
#include "support/files.h"
#include "support/helpers.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using gvisor::InitPlan;

uint64_t ValueOf(const std::optional<Setting<uint64_t>>& limit) {
  return limit ? limit->value : gvisor::kNoLimit;
}

uint32_t UserOf(const Policy& policy) { return policy.user ? policy.user->value.uid : ::geteuid(); }

// Why gVisor cannot give a capability its effect. Empty if it can.
std::string WhyNot(const std::string& capability, const Policy& policy) {
  if (UserOf(policy) != 0) return "gVisor keeps capabilities only for user 0; write `user root`";
  if (capability == "net_raw" || capability == "net_admin")
    return "gVisor gives the workload no raw socket and no say over its network";
  if (capability == "net_bind_service" && NeedsGateway(policy.network))
    return "with network rules, the low ports are the gateway's";
  if (policy.limits.pids && (capability == "sys_admin" || capability == "sys_resource"))
    return "in gVisor it would lift the `pids` limit";
  return "";
}

// Returns the capabilities that remain.
llvm::Expected<uint64_t> RefuseWhatIsNotHeld(const Policy& policy, Setup& setup) {
  Refusals refusals(setup.accept);
  const std::string level = "level gvisor cannot ";
  std::erase_if(setup.mounts, [&](const Mount& mount) {
    if (mount.kind == MountKind::kDevice) {
      refusals.UnlessWaived(mount.origin, level + "open a device of the host", Feature::kDevices);
      return true;
    }
    if (mount.kind != MountKind::kSocket || mount.target.base != Path::Base::kRoot ||
        !IsWithin("/" + mount.target.rest, "/dev")) {
      return false;
    }
    refusals.UnlessWaived(mount.origin, level + "put a socket in /dev", Feature::kSockets);
    return true;
  });
  for (const Mount& mount : setup.mounts) {
    if (mount.noexec && mount.target == Path{})
      refusals.UnlessWaived(mount.origin, level + "hold `noexec` on '/'", Feature::kNoexec);
  }
  uint64_t capabilities = GrantedCapabilities(policy);
  for (const CapabilityRule& rule : policy.capabilities) {
    const uint64_t bit = uint64_t{1} << CapabilityNumber(rule.name).value_or(0);
    if (!rule.allow && rule.name == "net_bind_service" && !NeedsGateway(policy.network)) {
      refusals.UnlessWaived(rule.origin,
                            level + "deny net_bind_service: any process may bind a low port there",
                            Feature::kCapabilities);
    }
    const std::string reason = WhyNot(rule.name, policy);
    if ((capabilities & bit) == 0 || reason.empty()) continue;
    refusals.UnlessWaived(rule.origin, level + "grant " + rule.name + ": " + reason,
                          Feature::kCapabilities);
    capabilities &= ~bit;
  }
  for (const SyscallRule& rule : policy.syscalls.rules) {
    if (rule.syscall == "ptrace" && LetsRun(rule.verdict.action) &&
        GrantOf(policy.syscalls, "ptrace")) {
      refusals.UnlessWaived(rule.origin, level + "allow ptrace, because Cordon is the tracer",
                            Feature::kPtrace);
    }
  }
  CORDON_TRY(refusals.Take());
  return capabilities;
}

class GvisorLevel : public Level {
 public:
  explicit GvisorLevel(const sigset_t& signal_mask) { launch_.signal_mask = signal_mask; }

  llvm::Error Prepare(const Job& job, Setup& setup, Services& services) override {
    const Policy& policy = job.policy;
    CORDON_ASSIGN(const uint64_t capabilities, RefuseWhatIsNotHeld(policy, setup));
    CORDON_ASSIGN(Host host, Host::Current());
    CORDON_ASSIGN(const MountTable table, MountTable::Read());
    launch_.terminal = DescribeTerminal(TerminalAccessOf(policy));
    gvisor::OuterSandboxOptions options{
        .hostname = policy.hostname ? policy.hostname->value : launch_.hostname,
        .uses_gateway = NeedsGateway(policy.network),
        .has_terminal = launch_.terminal.has_value(),
        .opens_sockets = launch_.terminal ||
                         std::ranges::count(setup.mounts, MountKind::kSocket, &Mount::kind) > 0};
    if (policy.limits.memory) options.memory = policy.limits.memory->value;
    const std::string callers_home = host.home;
    CORDON_TRY(ResolveView(job, setup, options, host, table, services));

    CORDON_ASSIGN(options.runsc, gvisor::FindRunsc(job, setup.accept));
    const gvisor::Runsc& runsc = options.runsc;
    CORDON_TRY(CheckMinimum(policy, Minimum::Component::kRunsc, runsc.version, setup.accept));
    launch_.hooks = setup.hooks;
    CORDON_TRY(gvisor::BuildOuterSandbox(view_, options, host, table, launch_));
    launch_.streams = DescribeStreams();
    if (policy.limits.time) launch_.time_limit = policy.limits.time->value;

    const FileAudit depth = policy.audit.files.value;
    FilterSpec spec =
        gvisor::GuestFilter(policy.syscalls, {covers_->Gate(depth), policy.limits.pids.has_value(),
                                              !runsc.HasTermios2(), SparesConnects(job)});
    std::ranges::move(AmendingGuards(InnerIdsOf(policy)), std::back_inserter(spec.guards));
    std::ranges::move(MarkGuards(job, MarkLimit::kGvisor), std::back_inserter(spec.guards));
    CORDON_ASSIGN(BpfProgram filter, CompileThroughCache(spec));
    plan_ = Lower(policy, job.level, std::move(spec), std::move(filter));
    CORDON_ASSIGN(InitPlan guest, PlanGuest(job, setup, host));
    guest.capabilities = capabilities;
    Describe(guest, options, setup.start);

    auto link = std::make_unique<gvisor::GuestLink>(
        std::move(guest), policy.workdir ? policy.workdir->origin : Origin(), policy.limits);
    std::vector<std::string> own_folders = {"/proc", "/sys"};
    if (gvisor::HasOwnSharedMemory(view_)) own_folders.emplace_back(gvisor::kSharedMemory);
    auto observer = std::make_unique<Observer>(
        depth, view_, FileAdvisor(policy, callers_home, NeedsGateway(policy.network)),
        link->tracee(), std::move(own_folders));
    auto amender = std::make_unique<Amender>(InnerIdsOf(policy), view_, &link->tracee());
    amender_ = amender.get();
    services.insert(services.begin(), std::move(amender));
    services.insert(services.begin(), WatchForLostWork(view_, host, kViewFolder));
    link_ = link.get();
    observer->set_gate(covers_);
    observer_ = observer.get();
    services.insert(services.begin(), std::move(observer));
    services.insert(services.begin(), std::move(link));
    CORDON_TRY(link_->Open(launch_));
    CORDON_ASSIGN(sandbox_, Sandbox::Start(launch_));
    return llvm::Error::success();
  }

  LevelResult Run(Session& session) override {
    SyscallLog log(plan_.filter_spec, [&](audit::Event event) {
      event.basis = audit::Basis::kGuest;
      return session.Journal(event);
    });
    const InterceptContext context{
        .spec = plan_.filter_spec, .log = log, .session = session, .amender = amender_};
    link_->Attach(*sandbox_, context, *observer_);
    auto [end, interrupt] = Supervise(*sandbox_, launch_, context, *link_);
    link_->Conclude(end.outcome);
    if (end.outcome.kind == audit::OutcomeKind::kTimeLimit && !session.ending())
      end.outcome.message += " by " + Printable(plan_.limits.time->origin.ToString());
    return {std::move(end), session.Summary(log.Summary()), interrupt};
  }

 private:
  llvm::Error ResolveView(const Job& job, Setup& setup, const gvisor::OuterSandboxOptions& options,
                          Host& host, const MountTable& table, Services& services) {
    const Policy& policy = job.policy;
    CORDON_ASSIGN(const std::string init, FindHelper("gvisor_init"));
    setup.mounts.push_back({.source = {.rest = init.substr(1)},
                            .target = {.rest = std::string(gvisor::kInitPath).substr(1)}});
    // runsc cannot make a mount point in the view.
    if (options.has_terminal) {
      setup.mounts.push_back({.kind = MountKind::kFile,
                              .target = {.rest = std::string(gvisor::kChannelPath).substr(1)}});
    }
    ApplyIdentity(policy, host, setup.mounts, setup.env);
    CORDON_ASSIGN(view_, ResolveMounts(setup.mounts, policy.lineage, host, table, setup.sources));
    OwnFiles own{job.store, job.policy_files, setup.hidden};
    // Landlock cannot be had beneath runsc. Unless gVisor opens no socket at all, covers stand in.
    if (!options.opens_sockets) own.landlock_abi = INT_MAX;
    own.capabilities = GrantedCapabilities(policy);
    CORDON_ASSIGN(
        covers_, CoverService::Add(setup, own, host, table, view_, FileAccessBy::kGofer, services));
    CORDON_TRY(AddLapseService(policy, host, table, view_, services));
    return CheckCeilings(policy, view_);
  }

  llvm::Expected<InitPlan> PlanGuest(const Job& job, const Setup& setup, const Host& host) const {
    const Policy& policy = job.policy;
    InitPlan guest{.argv = job.command,
                   .env = BuildEnvironment(setup.env, host),
                   .workdir = DefaultWorkdir(view_, host),
                   .filter = {reinterpret_cast<const char*>(plan_.filter.data()),
                              plan_.filter.size() * sizeof(BpfInstruction)},
                   .user = UserOf(policy),
                   .group = policy.user ? policy.user->value.uid : ::getegid(),
                   .max_files = ValueOf(policy.limits.files),
                   .max_file_size = ValueOf(policy.limits.file_size),
                   .max_threads = ValueOf(policy.limits.pids),
                   .has_shared_memory = Providing(view_, gvisor::kSharedMemory).target != "/dev",
                   .reports_exits = KillsThreads(policy.syscalls),
                   .slots = gvisor::PathSlots(),
                   .reads_marks = TakesCalls(job)};
    guest.programs = Candidates(job.command.front(), guest.env);
    if (policy.workdir) {
      CORDON_ASSIGN(guest.workdir, host.Inside(policy.workdir->value));
    }
    for (int stream = 0; launch_.terminal && stream < 3; ++stream)
      guest.terminal_streams |= uint64_t{launch_.terminal->replaces[stream]} << stream;
    return guest;
  }

  void Describe(const InitPlan& guest, const gvisor::OuterSandboxOptions& options,
                audit::RunStart& start) const {
    start.plan_digest = PlanDigest(plan_);
    start.mounts = DescribeMounts(view_);
    start.workdir = guest.workdir;
    start.observed.insert(start.observed.end(), {"syscall", "syscall-trap"});
    std::ranges::move(Observer::Observed(plan_.audit.files.value),
                      std::back_inserter(start.observed));
    start.mechanisms["runsc"] = options.runsc.version;
    start.mechanisms["runsc_platform"] = gvisor::kPlatform;
    start.mechanisms["runsc_directfs"] = gvisor::kDirectfs;
    start.mechanisms["shared_memory"] = gvisor::HasOwnSharedMemory(view_) ? "gvisor" : "host";
    start.mechanisms["syscall_monitor"] = "ptrace inside gVisor";
    start.mechanisms["network_stack"] = options.uses_gateway ? "host" : "gvisor";
    start.mechanisms["host_sockets"] = options.opens_sockets ? "covered at launch" : "none";
  }

  Plan plan_;
  std::vector<MountStep> view_;
  LaunchSpec launch_;  // Of runsc.
  gvisor::GuestLink* link_ = nullptr;
  Observer* observer_ = nullptr;
  CoverService* covers_ = nullptr;
  CallAmender* amender_ = nullptr;
  std::unique_ptr<Sandbox> sandbox_;
};

}  // namespace

std::unique_ptr<Level> MakeGvisorLevel(const sigset_t& signal_mask) {
  return std::make_unique<GvisorLevel>(signal_mask);
}

}  // namespace cordon::enforcer
