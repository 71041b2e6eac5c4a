#include "runtime-enforcer/run/run.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "compiler/policy/policy_json.h"
#include "runtime-enforcer/levels/filter_mode.h"
#include "runtime-enforcer/levels/level.h"
#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "runtime-enforcer/monitor/monitor.h"
#include "runtime-enforcer/run/failure_notes.h"
#include "runtime-enforcer/run/git_facts.h"
#include "runtime-enforcer/run/home_mounts.h"
#include "runtime-enforcer/run/swapped_program.h"
#include "runtime-enforcer/run/terminal_description.h"
#include "runtime-enforcer/run/unenforced.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/alerts/alerts_service.h"
#include "runtime-enforcer/services/control/run_owner.h"
#include "runtime-enforcer/services/egress/egress_service.h"
#include "runtime-enforcer/services/git/git_service.h"
#include "runtime-enforcer/services/image/root_service.h"
#include "runtime-enforcer/services/keep/keep_service.h"
#include "runtime-enforcer/services/limits/limits_service.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"
#include "runtime-enforcer/services/python/python_service.h"
#include "runtime-enforcer/services/snapshot/snapshot_service.h"
#include "runtime-enforcer/services/tool_rules/tool_rules_service.h"
#include "support/files.h"
#include "support/own_installation.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

llvm::Error RefuseWeakerLevel(const Setting<Isolation>& weakest, Isolation level) {
  const std::string name(IsolationName(level));
  const bool written = !weakest.origin.file.empty();
  const std::string where = written ? Printable(weakest.origin.ToString()) : "the default";
  if (level < weakest.value) {
    return MakeError("--isolation " + name + " is weaker than the policy's level, " +
                     std::string(IsolationName(weakest.value)) + " (" + where +
                     "); it may only be raised");
  }
  return llvm::Error::success();
}

// Every service is asked, so that one failed start names each rule that cannot be enforced.
llvm::Error PrepareServices(const Job& job, Setup& setup, const std::string& continues,
                            SnapshotRequest snapshots, Services& services) {
  // Limits come first: they may have to move the monitor to another cgroup before it forks.
  AddLimitsServices(job, services);
  AddRootServices(job, services);
  if (!continues.empty() && !snapshots.from.empty())
    return MakeError("a run can start from a snapshot or continue another run, but not both");
  CORDON_ASSIGN(auto saved, AddSnapshotServices(job, std::move(snapshots), services));
  CORDON_TRY(AddOverlayServices(job, continues, std::move(saved), services));
  AddGitServices(job, services);
  AddKeepServices(job, services);
  const std::shared_ptr<Broker> broker = AddEgressServices(job, services);
  CORDON_TRY(AddToolRulesServices(job, broker, services));
  services.push_back(MakeFailureNotes());
  AddAlertsServices(job, services);
  llvm::Error errors = RefuseUnenforced(job, setup.accept);
  for (const std::unique_ptr<Service>& service : services) {
    errors = llvm::joinErrors(std::move(errors), service->Prepare(job, setup));
  }
  return errors;
}

}  // namespace

llvm::Expected<RunResult> Run(RunRequest request) {
  CORDON_TRY(CheckStandardStreams());
  const Admission& admitted = request.admitted;
  const Policy& policy = *admitted.loaded.policy;
  const Isolation isolation = request.isolation.value_or(policy.isolation.value);
  CORDON_ASSIGN(const std::string store, audit::PrepareStore());
  CORDON_ASSIGN(const OperatorConfig config, LoadOperatorConfig(request.config, store));

  SnapshotRequest snapshots{request.from, request.replaces};
  if (request.is_detached) {
    snapshots.recipe = {request.asked, request.config, request.isolation, request.labels,
                        request.idle_limit};
  }
  audit::RunStart start{.policy_name = policy.name,
                        .command = request.command,
                        .isolation = std::string(IsolationName(isolation)),
                        .labels = std::move(request.labels),
                        .bundle = admitted.bundle,
                        .host_config_digest = admitted.host_config_digest};
  Job job{policy, isolation,    admitted.loaded.host_files, request.command, store,
          config, request.asked};
  std::ranges::copy(admitted.trust_files, std::back_inserter(job.policy_files));
  std::ranges::move(OwnInstallation(), std::back_inserter(job.policy_files));
  Setup setup{.accept = request.accept_missing,
              .start = start,
              .mounts = policy.mounts,
              .covers = policy.covers,
              .env = policy.env};
  Services services = std::move(request.services);  // The services outlive the sandbox.
  CORDON_TRY(RefuseWeakerLevel(policy.isolation, isolation));
  CORDON_TRY(RefuseHomeMounts(policy));
  const std::unique_ptr<Level> level = MakeLevel(isolation, BlockMonitorSignals());
  if (!config.file.empty() && !IsWithin(config.file, store)) setup.hidden.push_back(config.file);
  CORDON_TRY(AddPythonServices(job, request.accept_missing, services));
  // Whoever could write there would choose the kernel of later runs.
  if (const std::string guests = VmFolder(store); !IsWithin(guests, store)) {
    if (const auto real = ToOptional(RealPath(guests))) setup.hidden.push_back(*real);
  }
  CORDON_TRY(PrepareServices(job, setup, request.continues, std::move(snapshots), services));
  AddTerminalDescription(job, setup);
  CORDON_TRY(level->Prepare(job, setup, services));

  CORDON_TRY(RefuseBlindAlerts(policy.audit.alerts, start.observed, request.accept_missing));
  const std::string note = NoteUnobserved(policy, start, request.accept_missing);

  ReleaseStreams();

  // The sandbox is being built meanwhile. It was forked first, so it holds no copy of the key.
  start.policy_json = PolicyJson(policy);
  start.accepted_missing = request.accept_missing.MissingNames();
  const std::optional<audit::GitFacts> git = FindGitFacts(admitted.loaded.host_files);
  CORDON_ASSIGN(const std::unique_ptr<audit::Recorder> recorder,
                audit::Recorder::Reserve(store, start));
  if (const RunOwner* const owner = Among<RunOwner>(services);
      owner == nullptr || !owner->WantsStandby()) {
    CORDON_TRY(recorder->Enter(start));
  }

  Session session(*recorder, services);
  LevelResult result = level->Run(session);
  result.end.git = git;
  audit::Outcome& outcome = result.end.outcome;
  if (llvm::Error error = recorder->Finish(result.end)) {
    Break(outcome, MakeError("run " + recorder->run_id() +
                             " has no record: " + llvm::toString(std::move(error))));
  }
  const std::string swap = NoteSwappedProgram(policy, start, result.end.executable);
  return RunResult{std::move(outcome), result.summary + note + swap, result.interrupt};
}

void PassOn(Interrupt interrupt) {
  if (interrupt == Interrupt::kNone) return;
  ::kill(interrupt == Interrupt::kWholeJob ? 0 : ::getpid(), SIGINT);
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, SIGINT);
  ::sigprocmask(SIG_UNBLOCK, &set, nullptr);
}

}  // namespace cordon::enforcer
