// The kernel's Landlock interface. Nothing here allocates, and a failure sets errno. The constants
// are spelled out because distributions' headers lag behind their kernels.
#pragma once

#include <cstdint>

#include "support/unique_fd.h"

namespace cordon::enforcer {

// 0 where the kernel has no Landlock.
int LandlockAbi();

namespace landlock {

inline constexpr uint64_t kExecute = 1 << 0;
inline constexpr uint64_t kWriteFile = 1 << 1;
inline constexpr uint64_t kReadFile = 1 << 2;
inline constexpr uint64_t kReadFolder = 1 << 3;
inline constexpr uint64_t kMakeCharacterDevice = 1 << 6;
inline constexpr uint64_t kMakeBlockDevice = 1 << 11;
inline constexpr uint64_t kRefer = 1 << 13;
inline constexpr uint64_t kTruncate = 1 << 14;
inline constexpr uint64_t kDeviceIoctl = 1 << 15;
// Applies only to sockets made outside the restriction.
inline constexpr uint64_t kConnectUnix = 1 << 16;

// Reading, writing, executing, making, moving and removing.
inline constexpr uint64_t kTreeRights = (1 << 15) - 1;
// The rights that apply to a file that is not a folder.
inline constexpr uint64_t kFileRights =
    kExecute | kWriteFile | kReadFile | kTruncate | kDeviceIoctl;

enum class Scope {
  kTrees,  // Denies only kTreeRights.
  // Also denies device ioctls, other processes' sockets, and signals to other processes.
  kEverything,
};

// Denies every right in its scope that this kernel knows, except what is allowed.
class Ruleset {
 public:
  Ruleset(int abi, Scope scope);

  // Allows `rights` at `fd` and beneath it.
  bool Allow(int fd, uint64_t rights) const;

  // Restricts the calling process, which needs no_new_privs or CAP_SYS_ADMIN.
  bool Enforce() const;

  explicit operator bool() const { return static_cast<bool>(fd_); }

 private:
  uint64_t handled_;
  UniqueFd fd_;
};

}  // namespace landlock
}  // namespace cordon::enforcer
