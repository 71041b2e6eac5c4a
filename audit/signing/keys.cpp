// RFC 8410 leaves one DER encoding for a plain Ed25519 key: a fixed prefix and 32 bytes. So there
// is no ASN.1 parser here, and an encrypted key or one with attributes is refused.
#include "audit/signing/keys.h"

#include <sodium.h>

#include "audit/journal/base64.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

using namespace std::string_view_literals;

struct PemKind {
  std::string Boundary(const std::string& word) const {
    return "-----" + word + " " + label + "-----";
  }

  const char* label;
  std::string_view der_prefix;
  const char* description;
};

constexpr PemKind kPublic = {"PUBLIC KEY", "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"sv,
                             "an Ed25519 public key"};
constexpr PemKind kPrivate = {"PRIVATE KEY",
                              "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"sv,
                              "an unencrypted Ed25519 private key"};

void StartSodium() { CORDON_CHECK(sodium_init() >= 0, "libsodium starts"); }

const uint8_t* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

std::string EncodePem(const PemKind& kind, std::string_view key) {
  return kind.Boundary("BEGIN") + "\n" + Base64(std::string(kind.der_prefix).append(key)) + "\n" +
         kind.Boundary("END") + "\n";
}

llvm::Expected<std::string> DecodePem(const PemKind& kind, llvm::StringRef pem,
                                      const std::string& name) {
  std::string body =
      pem.split(kind.Boundary("BEGIN")).second.split(kind.Boundary("END")).first.str();
  std::erase_if(body, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  const std::string der = DecodeBase64(body).value_or("");
  if (!der.starts_with(kind.der_prefix) ||
      der.size() != kind.der_prefix.size() + PublicKey::kSize) {
    return MakeError(Quoted(name) + " is not " + kind.description + " in PEM form");
  }
  return der.substr(kind.der_prefix.size());
}

}  // namespace

PublicKey::PublicKey(std::string_view raw) : raw_(raw) {
  CORDON_CHECK(raw.size() == kSize, "a public key has 32 bytes");
}

llvm::Expected<PublicKey> PublicKey::FromPem(std::string_view pem, const std::string& name) {
  CORDON_ASSIGN(const std::string raw, DecodePem(kPublic, pem, name));
  return PublicKey(raw);
}

std::string PublicKey::Pem() const { return EncodePem(kPublic, raw_); }

Digest PublicKey::Fingerprint() const { return Sha256({kPublic.der_prefix, raw_}); }

bool PublicKey::Verifies(std::string_view message, std::string_view signature) const {
  StartSodium();
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(Unsigned(signature), Unsigned(message), message.size(),
                                     Unsigned(raw_)) == 0;
}

SigningKey::SigningKey(std::string_view seed) {
  StartSodium();
  std::array<uint8_t, crypto_sign_PUBLICKEYBYTES> public_key;
  crypto_sign_seed_keypair(public_key.data(), secret_.data(), Unsigned(seed));
}

SigningKey::~SigningKey() { sodium_memzero(secret_.data(), secret_.size()); }

SigningKey SigningKey::Generate() { return SigningKey(RandomBytes(crypto_sign_SEEDBYTES)); }

llvm::Expected<SigningKey> SigningKey::FromPem(std::string_view pem, const std::string& name) {
  CORDON_ASSIGN(std::string seed, DecodePem(kPrivate, pem, name));
  SigningKey key(seed);
  sodium_memzero(seed.data(), seed.size());
  return key;
}

std::string SigningKey::Pem() const {
  return EncodePem(kPrivate,
                   {reinterpret_cast<const char*>(secret_.data()), crypto_sign_SEEDBYTES});
}

PublicKey SigningKey::Public() const {
  return PublicKey(
      {reinterpret_cast<const char*>(secret_.data()) + crypto_sign_SEEDBYTES, PublicKey::kSize});
}

std::string SigningKey::Sign(std::string_view message) const {
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(reinterpret_cast<uint8_t*>(signature.data()), nullptr, Unsigned(message),
                       message.size(), secret_.data());
  return signature;
}

std::string RandomBytes(size_t count) {
  StartSodium();
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), count);
  return bytes;
}

}  // namespace cordon::audit
