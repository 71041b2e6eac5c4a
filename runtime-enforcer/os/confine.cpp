#include "runtime-enforcer/os/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "runtime-enforcer/os/landlock.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

bool LimitFiles(const std::vector<std::string>& readable) {
  const int abi = LandlockAbi();
  // On a kernel without Landlock, a run gets this far only if the operator has accepted that.
  if (abi == 0) return true;
  const landlock::Ruleset ruleset(abi, landlock::Scope::kEverything);
  for (const std::string& path : readable) {
    const UniqueFd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
    if (file) ruleset.Allow(file.get(), landlock::kReadFile);
  }
  return ruleset.Enforce();
}

bool DropCapabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  return ::syscall(SYS_capset, &header, none.data()) == 0;
}

bool LoadFilter(BpfProgram filter) {
  const sock_fprog program{static_cast<uint16_t>(filter.size()),
                           reinterpret_cast<sock_filter*>(filter.data())};
  return filter.empty() || ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}

}  // namespace

void KeepOnlyDescriptors(std::vector<int> kept) {
  const int null = ::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null, stream);
  std::ranges::sort(kept);
  unsigned first = STDERR_FILENO + 1;
  for (const unsigned fd : kept) {
    if (fd > first) ::close_range(first, fd - 1, 0);
    first = fd + 1;
  }
  ::close_range(first, ~0U, 0);
}

llvm::Error ConfineSelf(const Confinement& confinement) {
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_DUMPABLE, 0) == 0 &&
      LimitFiles(confinement.readable) && DropCapabilities() && LoadFilter(confinement.filter)) {
    return llvm::Error::success();
  }
  return SysError("confine", confinement.who);
}

}  // namespace cordon::enforcer
