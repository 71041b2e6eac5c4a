// As in support/sha256.cpp, the direct functions avoid loading a provider.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "runtime-enforcer/services/egress/java_key_store.h"

#include <array>
#include <optional>

#include <llvm/ADT/StringExtras.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

namespace cordon::enforcer {
namespace {

constexpr uint32_t kJksMagic = 0xfeedfeed;
constexpr uint32_t kJksVersion = 2;
constexpr uint32_t kTrustedEntry = 2;

void PutBigEndian(uint64_t number, int bytes, std::string& out) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

void PutCounted(std::string_view text, int length_bytes, std::string& out) {
  PutBigEndian(text.size(), length_bytes, out);
  out += text;
}

// This runs at each start that has an authority, and OpenSSL's decoder is the quickest at hand.
std::optional<std::string> DecodePemBody(llvm::StringRef body) {
  std::string text;
  text.reserve(body.size());
  for (const llvm::StringRef line : llvm::split(body, '\n')) text += line.trim();
  std::string bytes(text.size(), '\0');
  const int size =
      ::EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                        llvm::StringRef(text).bytes_begin(), static_cast<int>(text.size()));
  const int padding = llvm::StringRef(text).take_back(2).count('=');
  if (size <= padding) return std::nullopt;
  bytes.resize(size - padding);
  return bytes;
}

std::string Header(uint32_t count) {
  std::string header;
  for (const uint32_t field : {kJksMagic, kJksVersion, count}) PutBigEndian(field, 4, header);
  return header;
}

}  // namespace

void JavaKeyStore::Add(std::string_view pem) {
  if (bytes_.empty()) bytes_ = Header(0);
  bytes_.reserve(bytes_.size() + pem.size());
  for (const llvm::StringRef block :
       llvm::drop_begin(llvm::split(pem, "-----BEGIN CERTIFICATE-----"))) {
    const std::optional<std::string> certificate = DecodePemBody(block.split('-').first);
    if (!certificate) continue;
    PutBigEndian(kTrustedEntry, 4, bytes_);
    PutCounted("authority-" + std::to_string(++count_), 2, bytes_);
    PutBigEndian(0, 8, bytes_);  // When it was added.
    PutCounted("X.509", 2, bytes_);
    PutCounted(*certificate, 4, bytes_);
  }
}

std::string JavaKeyStore::Finish() && {
  const std::string header = Header(count_);
  bytes_.replace(0, header.size(), header);
  // The checksum is of the password in UTF-16, a fixed phrase, and the content.
  std::string prefix;
  for (const char c : std::string_view("changeit")) PutBigEndian(c, 2, prefix);
  prefix += "Mighty Aphrodite";
  SHA_CTX context;
  std::array<unsigned char, SHA_DIGEST_LENGTH> sum{};
  SHA1_Init(&context);
  SHA1_Update(&context, prefix.data(), prefix.size());
  SHA1_Update(&context, bytes_.data(), bytes_.size());
  SHA1_Final(sum.data(), &context);
  return std::move(bytes_.append(sum.begin(), sum.end()));
}

}  // namespace cordon::enforcer
