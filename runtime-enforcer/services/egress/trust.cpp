#include "runtime-enforcer/services/egress/trust.h"

#include <algorithm>

#include "runtime-enforcer/services/egress/host_authorities.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kBundleInside = "dev/cordon/ca.pem";
constexpr const char* kKeyStoreInside = "dev/cordon/ca.jks";

}  // namespace

SandboxTrust::SandboxTrust(std::string authorities, const Setup& setup)
    : bundle_(std::move(authorities)) {
  // Java reads no PEM. A policy that wants its format says so by naming the file in a variable.
  const auto names_it = [](const EnvRule& rule) {
    return rule.value && rule.value->find(kKeyStoreInside) != std::string::npos;
  };
  if (std::ranges::any_of(setup.env, names_it)) key_store_.emplace().Add(bundle_);
}

void SandboxTrust::AddTo(Setup& setup, std::string_view run_authority) && {
  bundle_ += run_authority;
  if (bundle_.empty()) return;
  if (key_store_) {
    key_store_->Add(run_authority);
    setup.mounts.push_back({.kind = MountKind::kFile,
                            .target = {.rest = kKeyStoreInside},
                            .content = std::move(*key_store_).Finish()});
  }
  setup.mounts.push_back(
      {.kind = MountKind::kFile, .target = {.rest = kBundleInside}, .content = std::move(bundle_)});
  for (const char* const variable : kTrustVariables) {
    const auto rule = std::ranges::find(setup.env, variable, &EnvRule::name);
    const std::string path = std::string("/") + kBundleInside;
    if (rule == setup.env.end()) {
      setup.env.push_back({variable, path});
    } else if (!rule->value) {
      // The mounted file includes whatever authorities `pass` would have named.
      rule->value = path;
    }
  }
}

}  // namespace cordon::enforcer
