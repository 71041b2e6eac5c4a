// Ed25519 keys, in the PEM files that openssl reads and writes. libsodium does the signing, because
// OpenSSL takes milliseconds to load its provider.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.h"
#include "support/sha256.h"

namespace cordon::audit {

// No file of an Ed25519 key comes near this size.
inline constexpr size_t kMaxKeyFileBytes = 65536;

class PublicKey {
 public:
  static constexpr size_t kSize = 32;

  explicit PublicKey(std::string_view raw);
  // `name` is for the error.
  static llvm::Expected<PublicKey> FromPem(std::string_view pem, const std::string& name);

  std::string Pem() const;
  const std::string& raw() const { return raw_; }
  // The SHA-256 of the key's DER form, by which Sigstore names a key.
  Digest Fingerprint() const;
  std::string Id() const { return Hex(Fingerprint()); }

  bool operator==(const PublicKey&) const = default;

  bool Verifies(std::string_view message, std::string_view signature) const;

 private:
  std::string raw_;
};

class SigningKey {
 public:
  static SigningKey Generate();
  static llvm::Expected<SigningKey> FromPem(std::string_view pem, const std::string& name);

  SigningKey(SigningKey&&) = default;
  SigningKey& operator=(SigningKey&&) = default;
  ~SigningKey();

  std::string Pem() const;
  PublicKey Public() const;

  std::string Sign(std::string_view message) const;

 private:
  explicit SigningKey(std::string_view seed);

  std::array<uint8_t, 64> secret_;  // The seed, then the public key.
};

// Uses the kernel's generator.
std::string RandomBytes(size_t count);

}  // namespace cordon::audit
