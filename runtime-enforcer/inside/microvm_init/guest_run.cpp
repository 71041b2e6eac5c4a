#include "runtime-enforcer/inside/microvm_init/guest_run.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/admission/admission.h"
#include "runtime-enforcer/inside/microvm_init/host_service.h"
#include "runtime-enforcer/inside/microvm_init/network.h"
#include "runtime-enforcer/monitor/leftovers/amender.h"
#include "runtime-enforcer/monitor/leftovers/lost_work.h"
#include "runtime-enforcer/monitor/observe/observer.h"
#include "runtime-enforcer/sandbox/command.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "runtime-enforcer/services/limits/cgroup_service.h"
#include "runtime-enforcer/services/limits/file_size_service.h"
#include "support/files.h"

namespace cordon::guest {
namespace {

using namespace enforcer;  // NOLINT(google-build-using-namespace): all of it is the enforcer's.

// Only the guest knows its own /proc and the image's files.
llvm::Expected<std::vector<MountStep>> MountsOf(const vm::GuestOrder& order) {
  std::vector<MountStep> steps = order.mounts;
  std::vector<MountStep> own;
  for (MountStep step : steps) {
    if (step.IsCover()) continue;
    if (order.has_image && step.in_root_layer)
      CORDON_TRY(At(step.origin, RefuseLinksAbove(step, steps.front())));
    if (step.kind == MountStep::Kind::kBind && !step.is_root) step.kind = MountStep::Kind::kTmpfs;
    own.push_back(std::move(step));
  }
  CORDON_ASSIGN(std::vector<MountStep> covers, PlainCovers(order.image_covers, order.host, own));
  for (MountStep& cover : covers) {
    const auto repeats = [&](const MountStep& step) {
      return step.kind == cover.kind && IsWithin(cover.target, step.target);
    };
    if (std::ranges::none_of(steps, repeats)) steps.push_back(std::move(cover));
  }
  return steps;
}

llvm::Expected<LaunchSpec> LaunchOf(const vm::GuestOrder& order) {
  const Policy& policy = order.plan.policy;
  LaunchSpec launch{.workdir = order.workdir,
                    .argv = order.argv,
                    .env = order.env,
                    .candidates = Candidates(order.argv.front(), order.env),
                    .capabilities = GrantedCapabilities(policy),
                    .landlock_abi = LandlockAbi(),
                    .filter = order.plan.filter,
                    .mode = order.plan.filter_spec.mode};
  if (launch.landlock_abi == 0 && order.needs_landlock) {
    return MakeError(
        "the guest's kernel has no Landlock; choose one that has, or rely on the mounts alone by "
        "--accept-missing landlock");
  }
  CORDON_ASSIGN(launch.mounts, MountsOf(order));
  if (policy.user) launch.user = policy.user->value.uid;
  if (policy.hostname) launch.hostname = policy.hostname->value;
  if (policy.limits.time) launch.time_limit = policy.limits.time->value;
  if (policy.limits.files)
    launch.max_files = std::min(policy.limits.files->value, order.most_open_files);
  ::sigemptyset(&launch.signal_mask);

  ::umask(order.umask);
  const rlimit files{order.open_files, order.most_open_files};
  ::setrlimit(RLIMIT_NOFILE, &files);
  launch.hooks = {
      {ChildHook::When::kBeforeMounts,
       "give up root in the guest",
       {},
       [&order] {
         return ::setresgid(order.gid, order.gid, order.gid) == 0 &&
                ::setresuid(order.uid, order.uid, order.uid) == 0;
       }},
      {ChildHook::When::kWorkload, "ignore the signals that the caller does", {}, [&order] {
         for (int signal = 1; signal <= 64; ++signal) {
           if (((order.ignored_signals >> (signal - 1)) & 1) != 0) ::signal(signal, SIG_IGN);
         }
         return true;
       }}};
  return launch;
}

// The sandbox maps the ids of whoever starts it, and the workload must have those of the host's
// caller.
llvm::Expected<std::unique_ptr<Sandbox>> StartAsCaller(const LaunchSpec& launch,
                                                       const vm::GuestOrder& order) {
  if (::setresgid(order.gid, order.gid, 0) != 0 || ::setresuid(order.uid, order.uid, 0) != 0 ||
      ::prctl(PR_SET_DUMPABLE, 1) != 0) {
    return SysError("become", "the caller");
  }
  llvm::Expected<std::unique_ptr<Sandbox>> sandbox = Sandbox::Start(launch);
  CORDON_CHECK(::setresuid(0, 0, 0) == 0 && ::setresgid(0, 0, 0) == 0, "the saved id is root's");
  return sandbox;
}

llvm::Error AddLimits(const Policy& policy, LaunchSpec& launch, Services& services) {
  const OperatorConfig config;
  const AdmissionRequest asked;
  const Job job{policy, Isolation::kNamespace, {}, launch.argv, {}, config, asked};
  AcceptMissing nothing;
  audit::RunStart start;
  Setup setup{nothing, start};
  Services limits;
  limits.push_back(MakeCgroupService());
  if (policy.limits.file_size) limits.push_back(MakeFileSizeService(*policy.limits.file_size));
  for (std::unique_ptr<Service>& service : limits) {
    CORDON_TRY(service->Prepare(job, setup));
    services.push_back(std::move(service));
  }
  std::ranges::move(setup.hooks, std::back_inserter(launch.hooks));
  return llvm::Error::success();
}

// A kill by the policy's `memory` limit is already explained. This explains one that the machine's
// size caused.
void NameLackOfMemory(audit::Outcome& outcome) {
  if (outcome.kind != audit::OutcomeKind::kSignaled || outcome.signal != SIGKILL) return;
  const std::string counts = ToOptional(ReadFile("/proc/vmstat", 1 << 16)).value_or("");
  if (counts.find("\noom_kill ") == std::string::npos ||
      counts.find("\noom_kill 0\n") != std::string::npos) {
    return;
  }
  outcome.kind = audit::OutcomeKind::kOutOfMemory;
  outcome.message =
      "the command was killed after the virtual machine ran out of memory; to allow more, raise "
      "`memory` in vm { }";
}

}  // namespace

llvm::Expected<vm::Ended> RunOrder(const vm::GuestOrder& order, vm::PacketLink& host) {
  const GuestPlan& plan = order.plan;
  CORDON_ASSIGN(LaunchSpec launch, LaunchOf(order));
  Services services;
  Session session(services);
  auto made = std::make_unique<HostService>(host, order, session);
  HostService& outside = *made;
  services.push_back(std::move(made));
  CORDON_TRY(outside.AddStreams(launch));
  CORDON_TRY(outside.saved_files().Prepare(launch.mounts));
  Observer* observer = nullptr;
  if (launch.mode == FilterMode::kTraced) {
    auto watching = std::make_unique<Observer>(
        plan.policy.audit.files.value, launch.mounts,
        [&host](const SuspectAccess& suspect) { return host.SendAndWait(suspect); });
    observer = watching.get();
    services.push_back(std::move(watching));
  }
  // The porter takes the set-id bits from the host's files, so no mount has to be searched.
  auto amending = std::make_unique<Amender>(InnerIdsOf(plan.policy, {order.uid, order.gid}),
                                            std::vector<MountStep>());
  Amender* const amender = amending.get();
  services.push_back(std::move(amending));
  services.push_back(WatchForLostWork(launch.mounts, order.host));
  CORDON_TRY(AddLimits(plan.policy, launch, services));
  CORDON_ASSIGN(const std::unique_ptr<Sandbox> sandbox, StartAsCaller(launch, order));
  outside.Join(*sandbox);

  SyscallLog log(plan.filter_spec,
                 [&](const audit::Event& event) { return session.Journal(event); });
  Supervision supervision = Supervise(
      *sandbox, launch,
      {plan.filter_spec, log, session, sandbox->cookie(), observer, nullptr, amender}, &outside);
  audit::Outcome& outcome = supervision.end.outcome;
  NameLackOfMemory(outcome);
  if (order.has_network && outcome.kind == audit::OutcomeKind::kExited) AwaitUnsentBytes();
  CORDON_ASSIGN(const uint64_t input_read, outside.FinishStreams());
  return vm::Ended{std::move(outcome), supervision.end.resources, session.Summary(log.Summary()),
                   input_read};
}

}  // namespace cordon::guest
