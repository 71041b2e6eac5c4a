// A signature over a compiled bundle. It covers manifest.json, which covers every other file.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "audit/journal/timestamp.h"
#include "audit/signing/keys.h"
#include "support/error.h"

namespace cordon::enforcer {

// What the signer says of a bundle. Times are as FormatTime writes them.
struct BundleClaims {
  std::string commit;   // May be empty.
  std::string expires;  // Empty for never.
};

struct BundleSignature {
  std::string manifest_digest;  // SHA-256, in hex.
  std::string signer;           // The key's fingerprint, in hex.
  std::string signed_at;
  BundleClaims claims;

  std::string Describe() const;  // Indented lines, safe to print.
};

// Takes a duration from `now` (12h, 30d), a date, which means the end of that day, or a time.
llvm::Expected<std::string> ParseExpiry(std::string_view text, audit::Time now);

llvm::Expected<std::vector<audit::PublicKey>> LoadPublicKeys(std::span<const std::string> paths);

// Writes signature.json, in place of any earlier one. Refuses a bundle that would not verify.
llvm::Expected<BundleSignature> SignFolder(const std::string& folder, const audit::SigningKey& key,
                                           const BundleClaims& claims, audit::Time now);

// Checks signature.json alone. The caller must check the files that it reads against
// `manifest_digest`.
llvm::Expected<BundleSignature> OpenSignature(const std::string& folder,
                                              std::span<const audit::PublicKey> trusted,
                                              audit::Time now);

// Fails if `folder` holds anything but its signature and the files `listed`.
llvm::Error RefuseUnlisted(const std::string& folder, std::span<const std::string> listed);

// Checks the signature, every file's digest, and that there is no other file.
llvm::Expected<BundleSignature> VerifyFolder(const std::string& folder,
                                             std::span<const audit::PublicKey> trusted,
                                             audit::Time now);

}  // namespace cordon::enforcer
