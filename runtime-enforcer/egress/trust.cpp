#include "runtime-enforcer/egress/trust.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kInside = "dev/cordon/ca.pem";
constexpr size_t kMaxBundleBytes = 8 << 20;

constexpr std::array kSystemBundles = {"/etc/ssl/certs/ca-certificates.crt",
                                       "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                       "/etc/ssl/cert.pem"};

struct Bundles {
  std::vector<std::string> paths;  // Each file once.
  bool only_the_systems = true;
};

Bundles FindBundles() {
  Bundles bundles;
  std::set<std::pair<dev_t, ino_t>> seen;
  const auto add = [&](const char* path) {
    struct stat status;
    if (path == nullptr || ::stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !seen.emplace(status.st_dev, status.st_ino).second) {
      return false;
    }
    bundles.paths.emplace_back(path);
    return true;
  };
  const bool has_system = std::ranges::any_of(kSystemBundles, add);
  for (const char* const variable : kTrustVariables) {
    if (!add(std::getenv(variable))) continue;
    bundles.only_the_systems = false;
    // As in OpenSSL, the first replaces the system's.
    if (variable == kTrustVariables.front() && has_system)
      bundles.paths.erase(bundles.paths.begin());
  }
  return bundles;
}

llvm::Expected<std::string> ReadCertificates(const std::vector<std::string>& paths) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  std::string certificates;
  for (const std::string& path : paths) {
    CORDON_ASSIGN(const std::string text, ReadFile(path, kMaxBundleBytes));
    certificates.reserve(certificates.size() + text.size());
    for (size_t at = text.find(kBegin); at != std::string::npos; at = text.find(kBegin, at + 1)) {
      const size_t end = text.find('-', at + kBegin.size());
      if (end == std::string::npos || text.compare(end, kEnd.size(), kEnd) != 0) continue;
      certificates.append(text, at, end + kEnd.size() - at) += '\n';
    }
  }
  return certificates;
}

}  // namespace

llvm::Expected<std::string> HostAuthorities() { return ReadCertificates(FindBundles().paths); }

std::vector<std::string> HostAuthorityFolders() {
  const char* const list = std::getenv("SSL_CERT_DIR");
  llvm::SmallVector<llvm::StringRef> folders;
  llvm::SplitString(list != nullptr ? list : "", folders, ":");
  return {folders.begin(), folders.end()};
}

llvm::Error AddTrust(const std::string& own, Setup& setup) {
  const Bundles bundles = FindBundles();
  if (bundles.paths.empty() && own.empty()) return llvm::Error::success();
  Mount mount{.target = {.rest = kInside}};
  if (own.empty() && bundles.only_the_systems) {
    mount.source.rest = bundles.paths.front().substr(1);
  } else {
    mount.kind = MountKind::kFile;
    CORDON_ASSIGN(mount.content, ReadCertificates(bundles.paths));
    mount.content += own;
  }
  setup.mounts.push_back(std::move(mount));
  for (const char* const variable : kTrustVariables) {
    const auto rule = std::ranges::find(setup.env, variable, &EnvRule::name);
    const std::string path = std::string("/") + kInside;
    if (rule == setup.env.end()) {
      setup.env.push_back({variable, path});
    } else if (!rule->value) {
      rule->value = path;  // What `pass` would name is among them.
    }
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
