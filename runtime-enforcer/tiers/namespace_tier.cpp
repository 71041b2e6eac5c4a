// Level `namespace`: Cordon itself holds the workload, with namespaces, Landlock and seccomp.
#include <sys/resource.h>

#include <algorithm>

#include <llvm/ADT/SmallVector.h>

#include "compiler/policy/plan.h"
#include "compiler/targets/lower.h"
#include "runtime-enforcer/launch/covers.h"
#include "runtime-enforcer/launch/file_view.h"
#include "runtime-enforcer/launch/identity.h"
#include "runtime-enforcer/launch/landlock.h"
#include "runtime-enforcer/launch/sandbox.h"
#include "runtime-enforcer/launch/streams.h"
#include "runtime-enforcer/supervise/cover_watch.h"
#include "runtime-enforcer/supervise/guards.h"
#include "runtime-enforcer/supervise/monitor.h"
#include "runtime-enforcer/supervise/terminal.h"
#include "runtime-enforcer/supervise/tracer.h"
#include "runtime-enforcer/tiers/tier.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::string_view kDefaultPath = "/usr/local/bin:/usr/bin:/bin";

llvm::Expected<FilterMode> ChooseMode(const SyscallRules& rules, AcceptMissing& accept) {
  // A thread has one tracer, so a workload that may debug its children must not be traced by us.
  if (GrantOf(rules, "ptrace")) return FilterMode::kNotified;
  if (CanTrace()) return FilterMode::kTraced;
  if (accept.Waive(Feature::kPtrace)) return FilterMode::kNotified;
  return MakeError(
      "this host forbids ptrace, by which Cordon sees every refused call; with --accept-missing "
      "ptrace the policy still holds, but `trap` and `kill-thread` are not journalled");
}

std::vector<std::string> Candidates(const std::string& program,
                                    const std::vector<std::string>& env) {
  if (program.empty() || program.find('/') != std::string::npos) return {program};
  llvm::StringRef path = kDefaultPath;
  for (llvm::StringRef variable : env) {
    if (variable.consume_front("PATH=")) path = variable;
  }
  llvm::SmallVector<llvm::StringRef> folders;
  path.split(folders, ':');
  std::vector<std::string> candidates;
  for (const llvm::StringRef folder : folders)
    candidates.push_back((folder.empty() ? "." : folder.str()) + "/" + program);
  return candidates;
}

// As a policy would say it. Empty for what is only the sandbox's own machinery.
std::string_view KindName(const MountStep& step) {
  using Kind = MountStep::Kind;
  if (step.IsCover()) {
    if (step.kind == Kind::kPin || step.target.starts_with("/proc/")) return "";
    return step.kind == Kind::kHide ? "hide" : "protect";
  }
  if (step.origin.file.empty()) return "";
  if (step.is_root) return "root";
  if (!step.layers.empty()) return "overlay";
  switch (step.kind) {
    case Kind::kTmpfs:
      return "tmpfs";
    case Kind::kDevice:
      return "device";
    case Kind::kSocket:
      return "socket";
    case Kind::kFile:
      return "file";
    default:
      return step.writable ? "write" : "read";
  }
}

std::vector<audit::MountFacts> DescribeMounts(const std::vector<MountStep>& steps) {
  std::vector<audit::MountFacts> facts;
  for (const MountStep& step : steps) {
    const std::string_view kind = KindName(step);
    if (kind.empty()) continue;
    facts.push_back({std::string(kind), step.kind == MountStep::Kind::kFile ? "" : step.source,
                     step.target, step.origin.ToString(), step.noexec});
  }
  return facts;
}

class NamespaceTier : public Tier {
 public:
  explicit NamespaceTier(const sigset_t& signal_mask) { launch_.signal_mask = signal_mask; }

  llvm::Error Prepare(const Job& job, Setup& setup, Services& services) override {
    AcceptMissing& accept = setup.accept;
    audit::RunStart& start = setup.start;
    launch_.landlock_abi = LandlockAbi();
    if (launch_.landlock_abi == 0 && !accept.Waive(Feature::kLandlock)) {
      return MakeError(
          "this kernel has no Landlock; add it to the kernel's `lsm=` list, or rely on the mounts "
          "alone by --accept-missing landlock");
    }
    CORDON_ASSIGN(launch_.mode, ChooseMode(job.policy.syscalls, accept));
    CORDON_ASSIGN(plan_, Lower(job.policy, Isolation::kNamespace,
                               EnforcerFilter(job.policy.syscalls, launch_.mode)));
    CORDON_ASSIGN(Host host, Host::Current());
    ApplyIdentity(job.policy, host, setup.mounts, setup.env);
    CORDON_TRY(ResolveFiles(job, setup, host, services));
    ResolveProcess(job, setup, host);
    CORDON_ASSIGN(sandbox_, Sandbox::Start(launch_));

    const bool traced = launch_.mode == FilterMode::kTraced;
    start.plan_digest = PlanDigest(plan_);
    start.mounts = DescribeMounts(launch_.mounts);
    start.workdir = launch_.workdir.value;
    start.observed.emplace_back("syscall");
    if (traced) start.observed.emplace_back("syscall-trap");
    start.mechanisms["landlock_abi"] = std::to_string(launch_.landlock_abi);
    start.mechanisms["syscall_monitor"] = traced ? "ptrace" : "notification";
    return llvm::Error::success();
  }

  TierResult Run(Session& session) override {
    SyscallLog log(plan_.filter_spec,
                   [&](const audit::Event& event) { return session.Journal(event); });
    auto [end, interrupt] = Supervise(*sandbox_, launch_, plan_.filter_spec, log, session);
    if (end.outcome.kind == audit::OutcomeKind::kTimeLimit) {
      end.outcome.message += " by " + Printable(plan_.limits.time->origin.ToString());
    }
    return {std::move(end), session.Summary() + log.Summary(session.recorder().run_id()),
            interrupt};
  }

 private:
  llvm::Error ResolveFiles(const Job& job, const Setup& setup, const Host& host,
                           Services& services) {
    CORDON_ASSIGN(const MountTable table, MountTable::Read());
    CORDON_ASSIGN(launch_.mounts,
                  ResolveMounts(setup.mounts, job.policy.lineage, host, table, setup.sources));
    CORDON_ASSIGN(
        const std::vector<CoveredPath> covered,
        AddCovers(setup.covers, {job.store, job.policy_files, setup.hidden, launch_.landlock_abi},
                  host, table, launch_.mounts));
    services.insert(services.begin(), std::make_unique<CoverWatch>(covered));
    if (!plan_.workdir) {
      launch_.workdir.value = DefaultWorkdir(launch_.mounts, host);
      return llvm::Error::success();
    }
    launch_.workdir.origin = plan_.workdir->origin;
    CORDON_ASSIGN(launch_.workdir.value, host.Inside(plan_.workdir->value));
    return llvm::Error::success();
  }

  void ResolveProcess(const Job& job, const Setup& setup, const Host& host) {
    launch_.hooks = setup.hooks;
    if (plan_.user) launch_.user = plan_.user->value.uid;
    if (plan_.hostname) launch_.hostname = plan_.hostname->value;
    launch_.argv = job.command;
    launch_.env = BuildEnvironment(setup.env, host);
    launch_.candidates = Candidates(job.command.front(), launch_.env);
    launch_.capabilities = plan_.capabilities;
    launch_.filter = plan_.filter;
    launch_.streams = DescribeStreams();
    launch_.terminal = DescribeTerminal();
    // The caller's session keyring is inherited, and no namespace hides it.
    launch_.new_keyring = std::ranges::any_of(
        std::array{"add_key", "keyctl", "request_key"},
        [&](const char* call) { return GrantOf(plan_.filter_spec.rules, call).has_value(); });
    if (plan_.limits.time) launch_.time_limit = plan_.limits.time->value;
    if (plan_.limits.files) {
      rlimit current{RLIM_INFINITY, RLIM_INFINITY};
      ::getrlimit(RLIMIT_NOFILE, &current);
      launch_.max_files = std::min<uint64_t>(plan_.limits.files->value, current.rlim_max);
    }
  }

  Plan plan_;
  LaunchSpec launch_;

  std::unique_ptr<Sandbox> sandbox_;
};

}  // namespace

std::unique_ptr<Tier> MakeNamespaceTier(const sigset_t& signal_mask) {
  return std::make_unique<NamespaceTier>(signal_mask);
}

}  // namespace cordon::enforcer
