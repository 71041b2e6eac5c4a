#include "support/trust_store.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

// What distributions give OpenSSL as its directory. All of them have an /etc/ssl, so it is last.
constexpr std::array kOpenSslDirectories = {
    "/usr/lib/ssl",  // Debian and Ubuntu.
    "/etc/pki/tls",  // Fedora and Red Hat.
    "/etc/ssl",      // Alpine, Arch, NixOS and SUSE; Debian without its openssl package.
};

// Names within that directory. The first is OpenSSL's own, and the others are fallbacks.
constexpr std::array kBundleNames = {
    "cert.pem",
    "certs/ca-certificates.crt",                    // Debian and NixOS.
    "certs/ca-bundle.crt",                          // Red Hat.
    "../ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, from 44.
    "ca-bundle.pem",                                // SUSE.
};

bool IsCertificateFile(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent);
}

// As `openssl rehash` names a certificate: 5ad8a5d6.0. A revocation list is 5ad8a5d6.r0.
bool IsHashedName(llvm::StringRef name) {
  const auto [hash, number] = name.split('.');
  return hash.size() == 8 && std::ranges::all_of(hash, llvm::isHexDigit) && !number.empty() &&
         std::ranges::all_of(number, llvm::isDigit);
}

std::vector<std::string> HashedFiles(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (IsHashedName(entry->path().filename().native())) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

// The first directory that holds certificates: other software leaves empty ones behind.
TrustStore SystemTrustStore() {
  for (const std::string directory : kOpenSslDirectories) {
    const std::string folder = directory + "/certs";
    for (const char* const name : kBundleNames) {
      const std::string file = directory + "/" + name;
      if (IsCertificateFile(file)) return {file, folder};
    }
    if (std::ranges::any_of(HashedFiles(folder), IsCertificateFile)) return {"", folder};
  }
  return {};
}

}  // namespace

std::vector<std::string> TrustStore::Files() const {
  std::vector<std::string> files;
  if (!file.empty()) files.push_back(file);
  llvm::SmallVector<llvm::StringRef> list;
  llvm::SplitString(folders, list, ":");
  for (const llvm::StringRef folder : list) {
    std::ranges::move(HashedFiles(folder.str()), std::back_inserter(files));
  }
  return files;
}

TrustStore FindTrustStore() {
  TrustStore store = SystemTrustStore();
  if (const char* const file = std::getenv("SSL_CERT_FILE"); file != nullptr && *file != '\0') {
    store.file = IsCertificateFile(file) ? file : "";
    if (::access(file, F_OK) == 0) store.folders.clear();
  }
  if (const char* const folders = std::getenv("SSL_CERT_DIR")) store.folders = folders;
  return store;
}

}  // namespace cordon
