#include "runtime-enforcer/sandbox/landlock.h"

#include <fcntl.h>

#include <cerrno>

#include "runtime-enforcer/sandbox/git_paths.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace landlock {
namespace {

using Kind = MountStep::Kind;

uint64_t RightsOf(const MountStep& step) {
  if (step.IsCover() || step.buried || step.kind == Kind::kSymlink) return 0;
  if (step.kind == Kind::kSocket) return kConnectUnix;
  if (step.kind == Kind::kSkeleton) return kReadFolder;
  uint64_t rights = kReadFile | kReadFolder | kExecute;
  if (step.kind == Kind::kDevice || step.kind == Kind::kDevpts) rights |= kFileRights;
  if (step.writable) {
    rights |= kTreeRights & ~(kMakeCharacterDevice | kMakeBlockDevice);
  }
  if (step.noexec) rights &= ~kExecute;
  return step.is_folder ? rights : rights & kFileRights;
}

// So that /dev/stdin and /dev/stdout open, with no more rights than the descriptor has.
bool AllowStream(const Ruleset& ruleset, int fd) {
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0 || (flags & O_PATH) != 0) return true;
  const int mode = flags & O_ACCMODE;
  const uint64_t rights =
      (mode != O_WRONLY ? kReadFile : 0) | (mode != O_RDONLY ? kWriteFile | kTruncate : 0);
  return ruleset.Allow(fd, rights) || errno == EBADFD;  // Pipes need no rule.
}

}  // namespace
}  // namespace landlock

bool ApplyLandlock(std::span<const MountStep> steps, int abi) {
  const landlock::Ruleset ruleset(abi, landlock::Scope::kEverything);
  if (!ruleset) return false;
  for (const MountStep& step : steps) {
    const uint64_t rights = landlock::RightsOf(step);
    if (rights == 0) continue;
    // A rule on a file would not hold for one that is mounted over it.
    const bool may_change =
        step.kind == MountStep::Kind::kFile && step.target.starts_with(kGitIgnoreFiles);
    const UniqueFd path(::open(may_change ? kGitFolder : step.target.c_str(), O_PATH | O_CLOEXEC));
    if (!path || !ruleset.Allow(path.get(), rights)) return false;
  }
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!landlock::AllowStream(ruleset, fd)) return false;
  }
  return ruleset.Enforce();
}

}  // namespace cordon::enforcer
