#include "runtime-enforcer/os/landlock.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace cordon::enforcer {

int LandlockAbi() {
  constexpr unsigned kQueryVersion = 1;
  return std::max<int>(0, ::syscall(SYS_landlock_create_ruleset, nullptr, 0, kQueryVersion));
}

namespace landlock {

Ruleset::Ruleset(int abi, Scope scope)
    : handled_((kRefer - 1) | (abi >= 2 ? kRefer : 0) | (abi >= 3 ? kTruncate : 0) |
               (abi >= 5 ? kDeviceIoctl : 0) | (abi >= 9 ? kConnectUnix : 0)) {
  constexpr uint64_t kAbstractSocketsAndSignals = 3;
  if (scope == Scope::kTrees) handled_ &= kTreeRights;
  const struct {
    uint64_t files;
    uint64_t network;
    uint64_t scoped;
  } attributes{handled_, 0,
               abi >= 6 && scope == Scope::kEverything ? kAbstractSocketsAndSignals : 0};
  fd_.Reset(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
}

bool Ruleset::Allow(int fd, uint64_t rights) const {
  constexpr int kRulePathBeneath = 1;
  const struct [[gnu::packed]] {
    uint64_t allowed;
    int32_t parent;
  } rule{rights & handled_, fd};
  return rule.allowed == 0 ||
         ::syscall(SYS_landlock_add_rule, fd_.get(), kRulePathBeneath, &rule, 0) == 0;
}

bool Ruleset::Enforce() const { return ::syscall(SYS_landlock_restrict_self, fd_.get(), 0) == 0; }

}  // namespace landlock
}  // namespace cordon::enforcer
