// The constants are spelled out because distributions' headers lag behind their kernels.
#include "runtime-enforcer/sandbox/landlock.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

constexpr uint64_t kExecute = 1 << 0;
constexpr uint64_t kWriteFile = 1 << 1;
constexpr uint64_t kReadFile = 1 << 2;
constexpr uint64_t kReadFolder = 1 << 3;
constexpr uint64_t kMakeCharacterDevice = 1 << 6;
constexpr uint64_t kMakeBlockDevice = 1 << 11;
constexpr uint64_t kFirstAbiRights = (1 << 13) - 1;
constexpr uint64_t kRefer = 1 << 13;
constexpr uint64_t kTruncate = 1 << 14;
constexpr uint64_t kDeviceIoctl = 1 << 15;
constexpr uint64_t kConnectUnix = 1 << 16;  // Sockets made inside the sandbox stay connectable.
constexpr uint64_t kFileRights = kExecute | kWriteFile | kReadFile | kTruncate | kDeviceIoctl;

constexpr uint64_t kScopeAbstractSockets = 1 << 0;
constexpr uint64_t kScopeSignals = 1 << 1;

constexpr unsigned kQueryVersion = 1;
constexpr int kRulePathBeneath = 1;

struct RulesetAttributes {
  uint64_t handled_files;
  uint64_t handled_network;
  uint64_t scoped;
};

struct [[gnu::packed]] PathBeneath {
  uint64_t allowed;
  int32_t parent;
};

uint64_t HandledRights(int abi) {
  return kFirstAbiRights | (abi >= 2 ? kRefer : 0) | (abi >= 3 ? kTruncate : 0) |
         (abi >= 5 ? kDeviceIoctl : 0) | (abi >= 9 ? kConnectUnix : 0);
}

uint64_t RightsOf(const MountStep& step) {
  if (step.IsCover() || step.buried || step.kind == Kind::kSymlink) return 0;
  if (step.kind == Kind::kSocket) return kConnectUnix;
  if (step.kind == Kind::kSkeleton) return kReadFolder;
  uint64_t rights = kReadFile | kReadFolder | kExecute;
  if (step.kind == Kind::kDevice || step.kind == Kind::kDevpts) rights |= kFileRights;
  if (step.writable) {
    rights |= (kFirstAbiRights | kRefer | kTruncate) & ~(kMakeCharacterDevice | kMakeBlockDevice);
  }
  if (step.noexec) rights &= ~kExecute;
  return step.is_folder ? rights : rights & kFileRights;
}

bool Allow(int ruleset, int fd, uint64_t rights) {
  const PathBeneath rule{rights, fd};
  return ::syscall(SYS_landlock_add_rule, ruleset, kRulePathBeneath, &rule, 0) == 0;
}

// So that /dev/stdin and /dev/stdout open, with no more rights than the descriptor has.
bool AllowStream(int ruleset, int fd, uint64_t handled) {
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0 || (flags & O_PATH) != 0) return true;
  const int mode = flags & O_ACCMODE;
  const uint64_t rights =
      (mode != O_WRONLY ? kReadFile : 0) | (mode != O_RDONLY ? kWriteFile | kTruncate : 0);
  return Allow(ruleset, fd, rights & handled) || errno == EBADFD;  // Pipes need no rule.
}

}  // namespace

int LandlockAbi() {
  return std::max<int>(0, ::syscall(SYS_landlock_create_ruleset, nullptr, 0, kQueryVersion));
}

bool ApplyLandlock(std::span<const MountStep> steps, int abi) {
  const uint64_t handled = HandledRights(abi);
  const RulesetAttributes attributes{handled, 0,
                                     abi >= 6 ? kScopeAbstractSockets | kScopeSignals : 0};
  const UniqueFd ruleset(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
  if (!ruleset) return false;
  for (const MountStep& step : steps) {
    const uint64_t rights = RightsOf(step) & handled;
    if (rights == 0) continue;
    const UniqueFd path(::open(step.target.c_str(), O_PATH | O_CLOEXEC));
    if (!path || !Allow(ruleset.get(), path.get(), rights)) return false;
  }
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!AllowStream(ruleset.get(), fd, handled)) return false;
  }
  return ::syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
}

}  // namespace cordon::enforcer
