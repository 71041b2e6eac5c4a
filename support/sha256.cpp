// Uses OpenSSL's direct SHA-256 functions. They run the same assembly as its EVP interface, without
// the milliseconds that loading a provider adds to each start.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "support/sha256.h"

#include <unistd.h>

#include <llvm/ADT/StringExtras.h>
#include <openssl/sha.h>

namespace cordon {

Digest Sha256(std::initializer_list<std::string_view> parts) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const std::string_view part : parts) SHA256_Update(&context, part.data(), part.size());
  Digest digest;
  SHA256_Final(digest.data(), &context);
  return digest;
}

llvm::Expected<Digest> Sha256OfFile(int fd, const std::string& name) {
  SHA256_CTX context;
  SHA256_Init(&context);
  std::array<char, 65536> buffer;
  while (const ssize_t count = ::read(fd, buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SysError("read", name);
    SHA256_Update(&context, buffer.data(), count);
  }
  Digest digest;
  SHA256_Final(digest.data(), &context);
  return digest;
}

std::string Hex(const Digest& digest) { return llvm::toHex(digest, /*LowerCase=*/true); }

}  // namespace cordon
