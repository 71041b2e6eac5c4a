#include "runtime-enforcer/services/egress/trust.h"

#include <algorithm>

#include "runtime-enforcer/os/host_authorities.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kBundleInside = "dev/cordon/ca.pem";

}  // namespace

llvm::Error AddTrust(const std::string& own, Setup& setup) {
  Mount mount{.kind = MountKind::kFile, .target = {.rest = kBundleInside}};
  CORDON_ASSIGN(mount.content, HostAuthorities());
  mount.content += own;
  if (mount.content.empty()) return llvm::Error::success();
  setup.mounts.push_back(std::move(mount));
  for (const char* const variable : kTrustVariables) {
    const auto rule = std::ranges::find(setup.env, variable, &EnvRule::name);
    const std::string path = std::string("/") + kBundleInside;
    if (rule == setup.env.end()) {
      setup.env.push_back({variable, path});
    } else if (!rule->value) {
      rule->value = path;  // What `pass` would name is among them.
    }
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
