// Level `microvm`. Two sandboxes run on the host: the VMM's, and the one that level `namespace`
// would build, with the porter in the workload's place. The guest applies the plan again.
#include <fcntl.h>
#include <linux/capability.h>

#include <algorithm>

#include "audit/store/layout.h"
#include "compiler/targets/lower.h"
#include "runtime-enforcer/admission/plan_cache.h"
#include "runtime-enforcer/levels/filter_mode.h"
#include "runtime-enforcer/levels/level.h"
#include "runtime-enforcer/levels/microvm/caller.h"
#include "runtime-enforcer/levels/microvm/guest_service.h"
#include "runtime-enforcer/levels/microvm/guest_view.h"
#include "runtime-enforcer/levels/microvm/helper_filters.h"
#include "runtime-enforcer/levels/microvm/porter_gate.h"
#include "runtime-enforcer/levels/mount_facts.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/covers/cover_service.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/monitor/leftovers/amender.h"
#include "runtime-enforcer/monitor/monitor.h"
#include "runtime-enforcer/monitor/observe/observer.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/monitor/terminal.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/sandbox/command.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/host_sockets.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "runtime-enforcer/sandbox/network/capture.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/egress/egress_service.h"
#include "runtime-enforcer/services/lapse/lapse_service.h"
#include "support/files.h"
#include "support/helpers.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// The guest keeps the time limit, so that its last events come out. The host ends one that does
// not.
constexpr std::chrono::seconds kGuestsGrace{2};

constexpr uint64_t kFileCapabilities = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE |
                                       1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER |
                                       1U << CAP_FSETID;

// Takes out the mounts whose absence the user has accepted.
llvm::Error RefuseWhatCannotCross(const Policy& policy, Setup& setup) {
  Refusals refusals(setup.accept);
  std::erase_if(setup.mounts, [&](const Mount& mount) {
    if (mount.kind != MountKind::kDevice && mount.kind != MountKind::kSocket) return false;
    refusals.UnlessWaived(mount.origin,
                          "a virtual machine cannot reach a " +
                              std::string(MountKindName(mount.kind)) + " of the host",
                          mount.kind == MountKind::kDevice ? Feature::kDevices : Feature::kSockets);
    return true;
  });
  for (const HostRule& rule : policy.network.hosts) {
    if (rule.action == Action::kDeny || rule.pattern.kind != HostPattern::Kind::kIpv6) continue;
    refusals.UnlessWaived(rule.origin,
                          "a virtual machine's link carries only IPv4, so it can reach an IPv6 "
                          "host only by name",
                          Feature::kHostRules);
  }
  if (policy.root && policy.vm.image)
    refusals.Add(policy.root->origin, "`root` and the `vm` section's `image` are both at '/'");
  if (LandlockAbi() == 0) {
    refusals.UnlessWaived({}, "this kernel has no Landlock; add it to the kernel's `lsm=` list",
                          Feature::kLandlock);
  }
  return refusals.Take();
}

std::string NumberOrNone(const std::optional<Setting<uint64_t>>& limit) {
  return limit ? std::to_string(limit->value) : "-";
}

class MicrovmLevel final : public Level {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup, Services& services) override {
    const Policy& policy = job.policy;
    CORDON_TRY(RefuseWhatCannotCross(policy, setup));
    CORDON_ASSIGN(const FilterMode mode, ChooseMode(policy, setup.accept, [] { return true; }));
    CORDON_ASSIGN(machine_, VirtualMachine::Choose(job, setup));
    CORDON_ASSIGN(Host host, Host::Current());
    const std::string callers_home = host.home;
    ApplyIdentity(policy, host, setup.mounts, setup.env);
    CORDON_TRY(ResolveFiles(job, setup, host, services));

    FilterSpec spec = EnforcerFilter(
        policy.syscalls, mode,
        mode == FilterMode::kTraced ? ObservingGuards(policy.audit.files.value, SparesConnects(job))
                                    : std::vector<SyscallRule>());
    std::ranges::move(AmendingGuards(InnerIdsOf(policy)), std::back_inserter(spec.guards));
    AddCallGuards(job, spec);
    CORDON_ASSIGN(BpfProgram filter, CompileThroughCache(spec));
    plan_ = Lower(policy, job.level, std::move(spec), std::move(filter));
    CORDON_ASSIGN(const vm::GuestOrder order, MakeOrder(job, setup, host));
    candidates_ = Candidates(job.command.front(), order.env);
    command_ = job.command.front();

    std::vector<ChildHook> network_hooks;
    for (const ChildHook& hook : setup.hooks)
      (hook.when == ChildHook::When::kNetwork ? network_hooks : porter_.hooks).push_back(hook);
    CORDON_TRY(machine_->Start(network_hooks, setup.start));
    SocketPair link = MakeSocketPair();
    SocketPair names = MakeSocketPair();
    if (!link.near || !names.near) return SysError("create", "the porter's channel");
    CORDON_TRY(StartPorter(policy, order, link.far.get(), names.far.get()));
    const FileAdvisor advisor(policy, callers_home, NeedsGateway(policy.network));
    services.insert(services.begin(),
                    std::make_unique<PorterGate>(*covers_, std::move(names.near), order.mounts,
                                                 policy.audit.files.value, advisor));

    auto service = std::make_unique<GuestService>(
        GuestService::Parts{*machine_, std::move(link.near), vm::PackOrder(order), steps_, advisor,
                            order.workdir.value, policy.vm.disk});
    guest_ = service.get();
    services.insert(services.begin(), std::move(service));
    Describe(policy, order, setup.start);
    return llvm::Error::success();
  }

  LevelResult Run(Session& session) override {
    guest_->Join(session, [this] { return sandbox_->StartClock(); });
    const FilterSpec unseen;  // The porter's filter stops no call.
    SyscallLog log(unseen, nullptr);
    auto [end, interrupt] = Supervise(*sandbox_, porter_, {unseen, log, session});
    if (end.outcome.kind == audit::OutcomeKind::kTimeLimit && plan_.limits.time &&
        !session.ending())
      end.outcome.message += " by " + Printable(plan_.limits.time->origin.ToString());
    if (end.outcome.kind == audit::OutcomeKind::kNotStarted && !end.executable &&
        end.outcome.status == kExitNotFound) {
      end.outcome.message += HintAtCallersPath(command_, candidates_);
    }
    return {std::move(end), session.Summary(""), interrupt};
  }

 private:
  llvm::Error ResolveFiles(const Job& job, Setup& setup, const Host& host, Services& services) {
    const Policy& policy = job.policy;
    if (policy.vm.image) {  // On the host, an empty folder stands in for it.
      const std::string nothing = job.store + "/images/empty";
      CORDON_TRY(MakeDirectories(nothing, audit::kFolderMode));
      setup.sources.root = {nothing, policy.vm.image->origin};
    }
    CORDON_ASSIGN(const MountTable table, MountTable::Read());
    CORDON_ASSIGN(steps_, ResolveMounts(setup.mounts, policy.lineage, host, table, setup.sources));
    // No socket crosses, so none needs a cover.
    const OwnFiles own{job.store, job.policy_files, setup.hidden, kLandlockAbiForSockets,
                       GrantedCapabilities(policy)};
    CORDON_ASSIGN(covers_, CoverService::Add(setup, own, host, table, steps_, FileAccessBy::kPorter,
                                             services));
    CORDON_TRY(AddLapseService(policy, host, table, steps_, services));
    return CheckCeilings(policy, steps_);
  }

  llvm::Expected<vm::GuestOrder> MakeOrder(const Job& job, Setup& setup, const Host& host) const {
    const Policy& policy = job.policy;
    const bool has_image = machine_->has_image();
    vm::GuestOrder order{
        .plan = HostedPlan(policy, plan_),
        .mounts = GuestView(steps_, has_image ? vm::kImageFiles : vm::kHostFiles),
        .has_image = has_image,
        .host = host,
        .workdir = {DefaultWorkdir(steps_, host)},
        .argv = job.command,
        .env = BuildEnvironment(setup.env, host),
        .has_network = NeedsGateway(policy.network),
        .routes = GuestLoopbackRoutes(policy.network),
        .needs_landlock = !policy.vm.kernel || !setup.accept.Waive(Feature::kLandlock)};
    order.plan.policy.limits.io.reset();  // The porter holds that.
    if (has_image) order.image_covers = setup.covers;
    if (policy.workdir) {
      order.workdir.origin = policy.workdir->origin;
      CORDON_ASSIGN(order.workdir.value, host.Inside(policy.workdir->value));
    }
    CORDON_TRY(DescribeCaller(policy.limits, order));
    return order;
  }

  llvm::Error StartPorter(const Policy& policy, const vm::GuestOrder& order, int monitor,
                          int names) {
    CORDON_ASSIGN(const std::string program, FindHelper("vm-porter"));
    const UniqueFd messages = machine_->process().TakeListener(vm::kMessagePort);
    const UniqueFd files = machine_->process().TakeListener(vm::kFilePort);
    const std::vector<int> passed = {monitor, messages.get(), files.get(), names};
    porter_.hooks.push_back({ChildHook::When::kWorkload, "start the porter", passed, [passed] {
                               return std::ranges::all_of(
                                   passed, [](int fd) { return ::fcntl(fd, F_SETFD, 0) == 0; });
                             }});
    porter_.argv = {kPorterPath};
    porter_.candidates = porter_.argv;
    for (const int fd : passed) porter_.argv.push_back(std::to_string(fd));
    porter_.argv.insert(porter_.argv.end(), {PorterStreams(order), NumberOrNone(policy.limits.io),
                                             NumberOrNone(policy.vm.disk)});
    std::ranges::move(CachingArguments(steps_), std::back_inserter(porter_.argv));
    porter_.mounts = PorterView(steps_, program);
    porter_.workdir.value = "/";
    porter_.streams = DescribeStreams();
    porter_.terminal = DescribeTerminal(TerminalAccessOf(policy));
    if (porter_.terminal) ::cfmakeraw(&porter_.terminal->settings);  // The guest's does the work.
    porter_.capabilities = GrantedCapabilities(policy) & kFileCapabilities;
    porter_.landlock_abi = LandlockAbi();
    porter_.mode = FilterMode::kStandalone;
    porter_.filter = PorterFilter();
    if (policy.limits.time) porter_.time_limit = policy.limits.time->value + kGuestsGrace;
    ::sigfillset(&porter_.signal_mask);
    CORDON_ASSIGN(sandbox_, Sandbox::Start(porter_));
    sandbox_->DeferClock();
    return llvm::Error::success();
  }

  void Describe(const Policy& policy, const vm::GuestOrder& order, audit::RunStart& start) const {
    const bool traced = plan_.filter_spec.mode == FilterMode::kTraced;
    start.plan_digest = PlanDigest(plan_);
    start.mounts = DescribeMounts(steps_);
    if (order.has_image) start.mounts.front().source = machine_->image().root.path;
    start.workdir = order.workdir.value;
    start.observed.insert(start.observed.end(), {"resource", "syscall"});
    if (traced) {
      start.observed.emplace_back("syscall-trap");
      std::ranges::move(Observer::Observed(policy.audit.files.value),
                        std::back_inserter(start.observed));
    }
    start.mechanisms["landlock_abi"] = std::to_string(porter_.landlock_abi);
    start.mechanisms["syscall_monitor"] =
        traced ? "ptrace, in the guest" : "notification, in the guest";
  }

  Plan plan_;
  std::vector<MountStep> steps_;
  std::string command_;
  std::vector<std::string> candidates_;
  std::unique_ptr<VirtualMachine> machine_;
  LaunchSpec porter_;
  std::unique_ptr<Sandbox> sandbox_;
  GuestService* guest_ = nullptr;
  CoverService* covers_ = nullptr;
};

}  // namespace

std::unique_ptr<Level> MakeMicrovmLevel() { return std::make_unique<MicrovmLevel>(); }

}  // namespace cordon::enforcer
