// Sigstore bundles that hold a DSSE envelope around an in-toto Statement, signed by a plain key.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "audit/signing/keys.h"
#include "support/error.h"

namespace cordon::audit {

// The bytes that DSSE signs.
std::string PreAuthenticationEncoding(std::string_view payload_type, std::string_view payload);

// One line of JSON, with its newline.
std::string SignBundle(std::string_view statement, const SigningKey& key);

// A statement whose signature has been checked.
class VerifiedStatement {
 public:
  static llvm::Expected<VerifiedStatement> Open(std::string_view bundle, const PublicKey& key);
  // Verifies the bundle with whichever of `keys` it names.
  static llvm::Expected<VerifiedStatement> Open(std::string_view bundle,
                                                std::span<const PublicKey> keys);

  const std::string& json() const { return json_; }

 private:
  explicit VerifiedStatement(std::string json) : json_(std::move(json)) {}

  std::string json_;
};

}  // namespace cordon::audit
