#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "compiler/policy/glob.h"
#include "runtime-enforcer/commands/vm_boot/host_files.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer::vm_boot {
namespace {

using Kind = MountStep::Kind;

bool IsTheKernels(const std::string& path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/sys") || IsWithin(path, "/dev");
}

llvm::Expected<std::string> SourceOf(const Mount& mount, const Host& host) {
  CORDON_ASSIGN(const std::string written, host.Expand(mount.source));
  // ResolveMounts has refused an absent source that is not optional.
  std::string real = ToOptional(RealPath(written)).value_or("");
  if (real != "/" && (real.empty() || !IsTheKernels(real))) return real;
  return At(mount.origin, MakeError("cannot copy " + Quoted(real) +
                                    " into a guest, which has its own root, /proc, /sys and /dev"));
}

class Copier {
 public:
  Copier(const std::vector<MountStep>& steps, std::string tree) : tree_(std::move(tree)) {
    for (const MountStep& step : steps) {
      if (step.kind == Kind::kHide) hidden_.insert(step.target);
      if (!step.IsCover()) targets_.insert(step.target);
    }
  }

  llvm::Error Add(const MountStep& step) {
    CORDON_TRY(MakeDirectories(tree_ + ParentOf(step.source), 0755));
    return Copy(step.source, step.target, step.buried);
  }

  // A folder stays readable by its owner, or mke2fs could not read it.
  llvm::Error Finish() const {
    for (const auto& [path, status] : copied_) {
      const std::array<timespec, 2> times = {status.st_atim, status.st_mtim};
      const mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
      const std::string copy = tree_ + path;
      if (::utimensat(AT_FDCWD, copy.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0 ||
          (!S_ISLNK(status.st_mode) &&
           ::chmod(copy.c_str(), (status.st_mode & ACCESSPERMS) | needed) != 0)) {
        return SysError("copy", path);
      }
    }
    return llvm::Error::success();
  }

 private:
  llvm::Error Copy(const std::string& path, const std::string& inside, bool blank) {
    const UniqueFd place = OpenStrictly(AT_FDCWD, path.c_str(), O_PATH | O_NOFOLLOW);
    struct stat status;
    if (!place || ::fstat(place.get(), &status) != 0) return Unreadable(path);
    blank = blank || hidden_.contains(inside);
    const std::string copy = tree_ + path;
    if (S_ISLNK(status.st_mode)) {
      CORDON_ASSIGN(const std::optional<std::string> text, ReadLink(path));
      if (::symlink(text.value_or("").c_str(), copy.c_str()) != 0 && errno != EEXIST)
        return SysError("copy", path);
    } else if (S_ISREG(status.st_mode)) {
      CORDON_TRY(CopyFile(path, blank));
    } else if (S_ISDIR(status.st_mode)) {
      CORDON_TRY(MakeDirectories(copy, 0700));
      if (!blank) CORDON_TRY(CopyChildren(path, inside));
    } else {
      return llvm::Error::success();
    }
    copied_[path] = status;
    return llvm::Error::success();
  }

  llvm::Error CopyChildren(const std::string& path, const std::string& inside) {
    if (::access(path.c_str(), R_OK | X_OK) != 0) return Unreadable(path);
    CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(path));
    for (const FolderEntry& entry : entries) {
      // If another mount covers a path, only the mount point is needed.
      const std::string child = ChildOf(inside, entry.name);
      CORDON_TRY(Copy(ChildOf(path, entry.name), child, targets_.contains(child)));
    }
    return llvm::Error::success();
  }

  llvm::Error CopyFile(const std::string& path, bool blank) {
    const UniqueFd to(
        ::open((tree_ + path).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!to) return SysError("copy", path);
    if (blank || !filled_.insert(path).second) return llvm::Error::success();
    const UniqueFd from = OpenStrictly(AT_FDCWD, path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!from) return Unreadable(path);
    while (const ssize_t count = ::sendfile(to.get(), from.get(), nullptr, size_t{1} << 30)) {
      if (count < 0) return SysError("copy", path);
    }
    return llvm::Error::success();
  }

  // An empty placeholder would be mistaken for the real file.
  static llvm::Error Unreadable(const std::string& path) {
    return MakeError(llvm::toString(SysError("copy into the guest", path)) +
                     "; `hide` it if the workload can do without");
  }

  std::string tree_;
  std::set<std::string> hidden_;   // As the workload sees them.
  std::set<std::string> targets_;  // As the workload sees them.
  std::set<std::string> filled_;
  std::map<std::string, struct stat> copied_;
};

}  // namespace

llvm::Expected<std::vector<MountStep>> ResolveFiles(const GuestPlan& plan, const OwnFiles& own,
                                                    GuestJob& job) {
  const Policy& policy = plan.policy;
  std::vector<Mount> mounts;
  for (uint32_t i = 0; i < policy.mounts.size(); ++i) {
    if (policy.mounts[i].kind != MountKind::kRead || std::ranges::count(plan.disks, i) > 0)
      mounts.push_back(policy.mounts[i]);
  }
  std::vector<EnvRule> env = policy.env;
  CORDON_ASSIGN(job.host, Host::Current());
  ApplyIdentity(policy, job.host, mounts, env);
  job.env = BuildEnvironment(env, job.host);

  CORDON_ASSIGN(const MountTable table, MountTable::Read());
  CORDON_ASSIGN(std::vector<MountStep> steps,
                ResolveMounts(mounts, policy.lineage, job.host, table));
  std::set<std::string> sources;
  for (const uint32_t index : plan.disks) {
    CORDON_ASSIGN(std::string source, SourceOf(policy.mounts[index], job.host));
    // Unless a child's mount has replaced it.
    const auto shows = [&](const MountStep& step) { return step.source == source; };
    if (std::ranges::none_of(steps, shows)) source.clear();
    if (!source.empty()) sources.insert(source);
    job.sources.push_back(std::move(source));
  }
  for (const std::string& source : sources) {
    const auto holds = [&](const std::string& tree) { return IsWithin(source, tree); };
    if (std::ranges::none_of(job.trees, holds)) job.trees.push_back(source);
  }

  // Only the guest can tell whether a rule matches something in its image.
  std::vector<Cover> covers = policy.covers;
  for (Cover& cover : covers) cover.optional = true;
  CORDON_TRY(AddCovers(covers, own, job.host, table, steps).takeError());
  for (const MountStep& step : steps) {
    if (step.kind < Kind::kProtect || Providing(steps, step.target).kind != Kind::kBind) continue;
    job.covers.push_back({step.kind == Kind::kHide ? Cover::Kind::kHide : Cover::Kind::kProtect,
                          {Path::Base::kRoot, EscapeGlob(step.target.substr(1))},
                          /*optional=*/true,
                          step.origin});
  }
  return steps;
}

llvm::Error CopyIn(const std::vector<MountStep>& steps, const std::string& tree) {
  CORDON_TRY(MakeDirectories(tree, 0755));
  Copier copier(steps, tree);
  for (const MountStep& step : steps) {
    if (step.kind == Kind::kBind) CORDON_TRY(At(step.origin, copier.Add(step)));
  }
  return copier.Finish();
}

}  // namespace cordon::enforcer::vm_boot
