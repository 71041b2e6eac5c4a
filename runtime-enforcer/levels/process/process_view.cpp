#include "runtime-enforcer/levels/process/process_view.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "compiler/policy/level_rules.h"
#include "runtime-enforcer/monitor/leftovers/lost_work.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

constexpr int kAbiWithSockets = 9;
constexpr int kAbiWithSignals = 6;

class PrivateFolders : public Service {
 public:
  llvm::Expected<std::string> Make(const std::string& name) {
    if (parent_.path().empty()) {
      CORDON_ASSIGN(parent_, TemporaryFolder::Make(TemporaryRoot(), "cordon-"));
    }
    std::string folder = parent_.path() + "/" + name;
    CORDON_TRY(MakeDirectories(folder, 0700));
    return folder;
  }

 private:
  TemporaryFolder parent_;
};

std::string ProcessLacks(const std::string& what) { return NeedsNamespaces("process", what); }

void RefuseSettings(const Policy& policy, int abi, Refusals& refusals) {
  RefuseWithoutNamespaces(policy, "process", refusals);
  if (abi < kAbiWithSignals) {
    refusals.UnlessWaived(
        {},
        "at level process, this kernel's Landlock (before Linux 6.12) cannot keep "
        "the workload from signalling your other processes",
        Feature::kPidNamespace);
  }
}

bool IsPrivateHome(const Mount& mount) {
  return mount.kind == MountKind::kTmpfs && mount.target == Path{Path::Base::kHome};
}

// A link in the private home stands in for the mount, and nothing can lie over a part of that.
bool CanLinkKept(const Mount& kept, const std::vector<Mount>& mounts) {
  const std::string rest = Normalised(kept.target.rest);
  const auto is_beneath = [&](const Mount& other) {
    return &other != &kept && other.target.base == Path::Base::kHome &&
           IsWithin(Normalised("/" + other.target.rest), "/" + rest);
  };
  return kept.target.base == Path::Base::kHome && !rest.empty() && !rest.starts_with("..") &&
         std::ranges::any_of(mounts, IsPrivateHome) && std::ranges::none_of(mounts, is_beneath);
}

// The mounts that only grant a host path where it is.
std::vector<Mount> PlainMounts(const std::vector<Mount>& mounts, int abi, Refusals& refusals) {
  std::vector<Mount> plain;
  for (const Mount& mount : mounts) {
    const std::string verb = "`" + std::string(MountKindName(mount.kind)) + "`";
    if (mount.kind == MountKind::kKeep) {
      if (!CanLinkKept(mount, mounts))
        refusals.UnlessWaived(mount.origin,
                              ProcessLacks("a `keep` that is not alone beneath a private '~'"),
                              Feature::kKeep);
      if (mount.noexec)
        refusals.UnlessWaived(mount.origin, ProcessLacks("`noexec`"), Feature::kMountNamespace);
    } else if (mount.kind == MountKind::kTmpfs || mount.kind == MountKind::kFile ||
               mount.kind == MountKind::kOverlay) {
      if (!IsBuiltIn(mount.origin)) refusals.Add(mount.origin, ProcessLacks(verb));
    } else if (mount.source != mount.target) {
      refusals.Add(mount.origin, ProcessLacks("`at`"));
    } else if (mount.kind == MountKind::kSocket && abi < kAbiWithSockets) {
      refusals.Add(mount.origin, ProcessLacks(verb + " on this kernel"));
    } else {
      // Landlock would stop execve, but would not stop the loader from mapping the file.
      if (mount.noexec)
        refusals.UnlessWaived(mount.origin, ProcessLacks("`noexec`"), Feature::kMountNamespace);
      plain.push_back(mount);
    }
  }
  return plain;
}

bool IsGranted(const std::vector<MountStep>& grants, const std::string& path, bool for_writing) {
  return std::ranges::any_of(grants, [&](const MountStep& grant) {
    return grant.kind == Kind::kBind && (grant.writable || !for_writing) &&
           IsWithin(path, grant.source);
  });
}

// Landlock's grants add up, so nothing inside a grant can be given less.
void RefuseExceptions(const std::vector<MountStep>& steps, const std::vector<MountStep>& grants,
                      Refusals& refusals) {
  for (const MountStep& step : steps) {
    const bool is_own = step.origin.file.empty();
    std::string what;
    if (step.kind == Kind::kBind && !step.writable && IsGranted(grants, step.source, true)) {
      what = "a `read` inside a `write`";
    } else if (step.kind == Kind::kHide || step.kind == Kind::kProtect) {
      const MountStep& holder = Providing(steps, step.target);
      if (holder.kind != Kind::kBind) continue;
      const std::string path = Rebase(step.target, holder.target, holder.source);
      if (!IsGranted(grants, path, step.kind == Kind::kProtect)) continue;
      what = step.kind == Kind::kHide ? "hiding " : "protecting ";
      what += Quoted(path) + " inside the mount of " + Quoted(holder.source);
      // Without this the workload could sign records, or run commands as the operator.
      if (is_own && step.kind == Kind::kHide) {
        refusals.Add({}, ProcessLacks(what) + "; keep Cordon's own files outside the mounts");
        continue;
      }
    }
    if (is_own && step.kind == Kind::kProtect)
      what +=
          " (Cordon's and a policy's own files are protected, so keep them outside `write` mounts)";
    if (!what.empty())
      refusals.UnlessWaived(step.origin, ProcessLacks(what), Feature::kMountNamespace);
  }
}

llvm::Error AddPrivateFolders(Setup& setup, PrivateFolders& folders, std::vector<MountStep>& grants,
                              Services& services) {
  for (const Mount& mount : setup.mounts) {
    const std::string target = mount.target.ToString();
    std::string variable;
    std::string path;
    if (mount.kind == MountKind::kTmpfs && (target == "/tmp" || target == "~")) {
      variable = target == "~" ? "HOME" : "TMPDIR";
      CORDON_ASSIGN(path, folders.Make(target == "~" ? "home" : "tmp"));
      if (target == "~") {
        CORDON_ASSIGN(const std::string home, RealPath(path));
        services.insert(services.begin(), WatchForLostWork(home));
      }
    } else if (mount.kind == MountKind::kFile && target == "/etc/gitconfig") {
      variable = "GIT_CONFIG_SYSTEM";
      CORDON_ASSIGN(path, folders.Make("etc"));
      path += "/gitconfig";
      CORDON_TRY(ReplaceFile(path, mount.content, 0400));
    } else {
      continue;
    }
    const bool is_folder = mount.kind == MountKind::kTmpfs;
    grants.push_back({.source = path,
                      .target = path,
                      .is_folder = is_folder,
                      .writable = is_folder,
                      .origin = mount.origin});
    const auto rule = std::ranges::find(setup.env, variable, &EnvRule::name);
    if (rule == setup.env.end()) {
      setup.env.push_back({variable, path, mount.origin});
    } else if (!rule->value || IsBuiltIn(rule->origin)) {
      rule->value = path;
    }
  }
  return llvm::Error::success();
}

llvm::Error LinkKeptFolders(const std::vector<Mount>& mounts, PrivateFolders& folders,
                            std::vector<MountStep>& grants) {
  for (const Mount& mount : mounts) {
    if (mount.kind != MountKind::kKeep || !CanLinkKept(mount, mounts)) continue;
    const std::string place = Normalised("/home/" + mount.target.rest);
    CORDON_ASSIGN(const std::string folder, folders.Make(ParentOf(place).substr(1)));
    const std::string link = ChildOf(folder, LeafOf(place));
    const std::string kept = mount.source.ToString();
    if (::symlink(kept.c_str(), link.c_str()) != 0) return SysError("create", link);
    grants.push_back({.source = kept,
                      .target = kept,
                      .writable = true,
                      .is_kept = true,
                      .origin = mount.origin});
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<std::vector<MountStep>> ResolveGrants(const Job& job, Setup& setup, const Host& host,
                                                     int landlock_abi, Services& services) {
  Refusals refusals(setup.accept);
  RefuseSettings(job.policy, landlock_abi, refusals);
  const std::vector<Mount> plain = PlainMounts(setup.mounts, landlock_abi, refusals);
  CORDON_TRY(refusals.Take());

  // Resolve the mounts as level `namespace` would, to see where each cover applies.
  CORDON_ASSIGN(const MountTable table, MountTable::Read());
  CORDON_ASSIGN(std::vector<MountStep> steps,
                ResolveMounts(plain, job.policy.lineage, host, table, {}));
  CORDON_TRY(AddCovers(setup.covers, {job.store, job.policy_files, setup.hidden, kAbiWithSockets},
                       host, table, steps)
                 .takeError());
  std::vector<MountStep> grants = {{.kind = Kind::kSkeleton, .target = "/"}};
  for (MountStep step : steps) {
    if (!step.ShowsHostFiles()) continue;
    if (step.kind == Kind::kBind && IsWithin("/proc", step.source)) {
      refusals.Add(step.origin, ProcessLacks("a mount that shows the host's /proc and /dev"));
    }
    step.target = step.source;
    step.buried = false;
    grants.push_back(std::move(step));
  }
  RefuseExceptions(steps, grants, refusals);
  CORDON_TRY(refusals.Take());
  // A waived rule is not enforced, and the journal must not say that it was.
  const std::vector<MountStep> all = grants;
  std::erase_if(grants, [&](const MountStep& step) {
    return step.kind == Kind::kBind && !step.writable && IsGranted(all, step.source, true);
  });
  for (MountStep& grant : grants) grant.noexec = false;

  for (const char* const file : kProcessLevelFacts) {
    if (::access(file, R_OK) == 0)
      grants.push_back({.source = file, .target = file, .is_folder = false});
  }
  auto folders = std::make_unique<PrivateFolders>();
  CORDON_TRY(AddPrivateFolders(setup, *folders, grants, services));
  CORDON_TRY(LinkKeptFolders(setup.mounts, *folders, grants));
  services.push_back(std::move(folders));
  return grants;
}

}  // namespace cordon::enforcer
