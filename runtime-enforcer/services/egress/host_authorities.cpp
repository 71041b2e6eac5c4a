#include "runtime-enforcer/services/egress/host_authorities.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringSet.h>

#include "runtime-enforcer/admission/cache_entry.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/trust_store.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxBundleBytes = 8 << 20;

// Collects the certificates from some files, each once. It copies nothing else, because a file may
// hold a key too.
class AuthorityBundle {
 public:
  llvm::Error Add(const std::string& path) {
    CORDON_ASSIGN(const std::string text, ReadFile(path, kMaxBundleBytes));
    // A TRUSTED CERTIFICATE also says for what it is trusted or rejected, so it stays as it is.
    // OpenSSL keeps the first form of a certificate that it reads, so these come first.
    AddBlocks(text, "TRUSTED CERTIFICATE");
    AddBlocks(text, "CERTIFICATE");
    return llvm::Error::success();
  }

  std::string Take() { return std::move(pem_); }

 private:
  void AddBlocks(std::string_view text, const std::string& label) {
    const std::string begin = "-----BEGIN " + label + "-----";
    const std::string end = "-----END " + label + "-----";
    for (size_t at = text.find(begin); at != text.npos; at = text.find(begin, at + 1)) {
      const size_t last = text.find('-', at + begin.size());
      if (last == text.npos || !text.substr(last).starts_with(end)) continue;
      const std::string_view block = text.substr(at, last + end.size() - at);
      if (seen_.insert(block).second) pem_.append(block) += '\n';
    }
  }

  llvm::StringSet<> seen_;
  std::string pem_;
};

llvm::Expected<std::string> Gather(const TrustStore& store, const std::vector<std::string>& paths,
                                   size_t of_store) {
  AuthorityBundle bundle;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (std::error_code absent; !std::filesystem::is_regular_file(paths[i], absent)) continue;
    llvm::Error error = bundle.Add(paths[i]);
    // As in OpenSSL, an unreadable file in a folder does not invalidate the rest.
    if (error && (i >= of_store || paths[i] == store.file)) return error;
    llvm::consumeError(std::move(error));
  }
  return bundle.Take();
}

}  // namespace

llvm::Expected<std::string> HostAuthorities() {
  const TrustStore store = FindTrustStore();
  std::vector<std::string> paths = store.Files();
  const size_t of_store = paths.size();
  for (const char* const variable : kTrustVariables) {
    const char* const path = std::getenv(variable);
    if (path != nullptr && std::ranges::count(paths, path) == 0) paths.emplace_back(path);
  }
  // Reading a store's 150 files would cost more than the rest of a gateway's start.
  Packer files;
  for (const std::string& path : paths) files(FileIdentity(path));
  const CacheEntry entry("authorities", files.bytes());
  if (std::optional<std::string> kept = entry.Read()) return std::move(*kept);
  CORDON_ASSIGN(std::string authorities, Gather(store, paths, of_store));
  entry.Write(authorities);
  return authorities;
}

}  // namespace cordon::enforcer
