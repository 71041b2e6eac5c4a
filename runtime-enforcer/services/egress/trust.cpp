#include "runtime-enforcer/services/egress/trust.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/os/host_authorities.h"
#include "support/packing.h"
#include "support/trust_store.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kBundleInside = "dev/cordon/ca.pem";

// Reading a store's 150 files would cost more than the rest of a gateway's start.
llvm::Expected<std::string> AuthoritiesThroughCache() {
  std::vector<std::string> paths = FindTrustStore().Files();
  for (const char* const variable : kTrustVariables) {
    if (const char* const path = std::getenv(variable)) paths.emplace_back(path);
  }
  Packer files;
  for (const std::string& path : paths) {
    struct stat file;
    if (::stat(path.c_str(), &file) == 0) files(path, file.st_dev, file.st_ino, file.st_ctim);
  }
  const CacheEntry entry("authorities", files.bytes());
  if (std::optional<std::string> kept = entry.Read()) return std::move(*kept);
  CORDON_ASSIGN(std::string authorities, HostAuthorities());
  entry.Write(authorities);
  return authorities;
}

}  // namespace

llvm::Error AddTrust(const std::string& own, Setup& setup) {
  Mount mount{.kind = MountKind::kFile, .target = {.rest = kBundleInside}};
  CORDON_ASSIGN(mount.content, AuthoritiesThroughCache());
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
