// Level `language`: a subset of Python, which is no security boundary. It needs no namespace and no
// Landlock, so nothing restricts files. The monitor still enforces limits, variables and syscalls.
#include <algorithm>

#include "compiler/policy/level_rules.h"
#include "compiler/targets/python_guard.h"
#include "runtime-enforcer/levels/host_level.h"
#include "runtime-enforcer/levels/language/language_guards.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/monitor/tracer.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

std::string LanguageLacks(const std::string& what) { return NeedsNamespaces("language", what); }

// A mount that only grants a path is harmless while the code has no way to open any.
void RefuseFiles(const Policy& policy, Refusals& refusals) {
  if (const PythonRule* const grant = FirstGrantReachingHost(policy.python)) {
    refusals.UnlessWaived(grant->origin,
                          "at level language, " + Quoted(grant->name) +
                              " may reach every file of yours, whatever the policy mounts; "
                              "`isolation process` holds them",
                          Feature::kMounts);
  }
  for (const Mount& mount : policy.mounts) {
    if (IsBuiltIn(mount.origin)) continue;
    if (!HasHostSource(mount.kind) || mount.kind == MountKind::kOverlay) {
      refusals.Add(mount.origin, LanguageLacks("`" + std::string(MountKindName(mount.kind)) + "`"));
    } else if (mount.source != mount.target) {
      refusals.Add(mount.origin, LanguageLacks("`at`"));
    } else if (mount.noexec) {
      refusals.UnlessWaived(mount.origin, LanguageLacks("`noexec`"), Feature::kNoexec);
    }
  }
  for (const Cover& cover : policy.covers) {
    const bool hides = cover.kind == Cover::Kind::kHide;
    refusals.UnlessWaived(cover.origin, LanguageLacks(hides ? "`hide`" : "`protect`"),
                          hides ? Feature::kHide : Feature::kProtect);
  }
}

class Interpreter : public HostLevel {
 public:
  using HostLevel::HostLevel;

 private:
  llvm::Error Confine(const Job& job, Setup& setup, Host& /*host*/, Services& /*services*/,
                      LaunchSpec& launch) override {
    Refusals refusals(setup.accept);
    RefuseWithoutNamespaces(job.policy, "language", refusals);
    RefuseFiles(job.policy, refusals);
    if (!CanTrace()) {
      refusals.Add({},
                   "level language needs ptrace to find and end the workload's processes, and "
                   "this host forbids it (kernel.yama.ptrace_scope)");
    }
    launch.has_namespaces = false;
    launch.landlock_abi = 0;
    launch.mounts = {{.source = "/", .target = "/", .writable = true}};
    setup.start.mechanisms["security_boundary"] = "none";
    return refusals.Take();
  }

  std::vector<SyscallRule> Guards(const LaunchSpec& /*launch*/) const override {
    return LanguageGuards();
  }
};

class LanguageLevel : public Level {
 public:
  explicit LanguageLevel(const sigset_t& signal_mask) : interpreter_(signal_mask) {}

  llvm::Error Prepare(const Job& job, Setup& setup, Services& services) override {
    if (!IsUnfiltered(job.policy.syscalls, job.level)) {
      return interpreter_.Prepare(job, setup, services);
    }
    Policy policy = job.policy;
    policy.syscalls.fallback.value = {Action::kAllow};
    setup.start.mechanisms["syscalls"] = "unfiltered";
    return interpreter_.Prepare(
        {policy, job.level, job.policy_files, job.command, job.store, job.config, job.asked}, setup,
        services);
  }

  LevelResult Run(Session& session) override { return interpreter_.Run(session); }

 private:
  Interpreter interpreter_;
};

}  // namespace

std::unique_ptr<Level> MakeLanguageLevel(const sigset_t& signal_mask) {
  return std::make_unique<LanguageLevel>(signal_mask);
}

}  // namespace cordon::enforcer
