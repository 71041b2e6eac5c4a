#include "runtime-enforcer/os/host_authorities.h"

#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringSet.h>

#include "support/files.h"
#include "support/trust_store.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxBundleBytes = 8 << 20;

// The certificates of some files, each once, and nothing else of them: a file may hold a key too.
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

}  // namespace

llvm::Expected<std::string> HostAuthorities() {
  const TrustStore store = FindTrustStore();
  AuthorityBundle bundle;
  for (const std::string& path : store.Files()) {
    llvm::Error error = bundle.Add(path);
    if (error && path == store.file) return error;
    // As in OpenSSL, a folder's file that this user may not read does not spoil the rest.
    llvm::consumeError(std::move(error));
  }
  for (const char* const variable : kTrustVariables) {
    const char* const path = std::getenv(variable);
    std::error_code absent;
    if (path == nullptr || !std::filesystem::is_regular_file(path, absent) ||
        std::filesystem::equivalent(path, store.file, absent)) {
      continue;
    }
    CORDON_TRY(bundle.Add(path));
  }
  return bundle.Take();
}

}  // namespace cordon::enforcer
