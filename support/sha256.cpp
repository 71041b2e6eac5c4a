// Uses OpenSSL's direct SHA-256 functions. They run the same assembly as its EVP interface, without
// the milliseconds that loading a provider adds to each start.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "support/sha256.h"

#include <unistd.h>

#include <llvm/ADT/StringExtras.h>
#include <openssl/sha.h>

namespace cordon {

Sha256Stream::Sha256Stream() {
  static_assert(sizeof context_ >= sizeof(SHA256_CTX));
  SHA256_Init(reinterpret_cast<SHA256_CTX*>(context_.data()));
}

void Sha256Stream::Add(std::string_view bytes) {
  SHA256_Update(reinterpret_cast<SHA256_CTX*>(context_.data()), bytes.data(), bytes.size());
}

Digest Sha256Stream::Finish() {
  Digest digest;
  SHA256_Final(digest.data(), reinterpret_cast<SHA256_CTX*>(context_.data()));
  return digest;
}

Digest Sha256(std::initializer_list<std::string_view> parts) {
  Sha256Stream stream;
  for (const std::string_view part : parts) stream.Add(part);
  return stream.Finish();
}

llvm::Expected<Digest> Sha256OfFile(int fd, const std::string& name) {
  Sha256Stream stream;
  std::array<char, 65536> buffer;
  while (const ssize_t count = ::read(fd, buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SysError("read", name);
    stream.Add({buffer.data(), static_cast<size_t>(count)});
  }
  return stream.Finish();
}

std::string Hex(const Digest& digest) { return llvm::toHex(digest, /*LowerCase=*/true); }

}  // namespace cordon
