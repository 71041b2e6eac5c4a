// Where this host keeps the certificate authorities that it trusts.
//
// The result has OpenSSL's form: a file of certificates, and folders whose files are named by hash.
// We do not ask OpenSSL, because a statically linked copy knows only the paths of the machine that
// built it.
#pragma once

#include <string>
#include <vector>

namespace cordon {

struct TrustStore {
  // The file, and then those in the folders that OpenSSL would look up. A link may lead nowhere.
  std::vector<std::string> Files() const;

  std::string file;     // Empty if there is none.
  std::string folders;  // Separated by colons, as OpenSSL takes them.
};

// SSL_CERT_FILE replaces the system's file, and SSL_CERT_DIR its folder. Unlike in OpenSSL, an
// SSL_CERT_FILE that exists also turns off the system's folder: on most hosts that folder repeats
// the system's file, so the variable could never narrow what is trusted.
TrustStore FindTrustStore();

}  // namespace cordon
