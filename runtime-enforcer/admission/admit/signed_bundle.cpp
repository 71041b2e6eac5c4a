// signature.json has the form of a run's record, so cosign checks it too. Its predicate type keeps
// the two apart when one key signs both.
#include "runtime-enforcer/admission/admit/signed_bundle.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/time_span.h"
#include "audit/signing/bundle.h"
#include "audit/store/key_files.h"
#include "audit/store/layout.h"
#include "compiler/check/bundle.h"
#include "compiler/targets/bundle_folder.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kInTotoStatement = "https://in-toto.io/Statement/v1";
constexpr std::string_view kBundlePredicate = "urn:cordon:policy-bundle:v1";
constexpr size_t kMaxSignatureBytes = 65536;

llvm::Error Untrusted(const std::string& folder, const std::string& why) {
  return MakeError("cannot trust " + Quoted(folder) + ": " + why);
}

std::string Statement(const BundleSignature& signature) {
  std::string text;
  audit::JsonWriter json(text);
  json.BeginObject().String("_type", kInTotoStatement).BeginArray("subject").BeginObject();
  json.String("name", kManifestName).StringMap("digest", {{"sha256", signature.manifest_digest}});
  json.EndObject().EndArray().String("predicateType", kBundlePredicate).BeginObject("predicate");
  json.String("signed", signature.signed_at).StringUnlessEmpty("commit", signature.claims.commit);
  json.StringUnlessEmpty("expires", signature.claims.expires).EndObject().EndObject();
  return text;
}

std::optional<BundleSignature> ParseStatement(const audit::VerifiedStatement& statement) {
  audit::JsonParser parser;
  const audit::JsonObject root = parser.Parse(statement.json());
  const std::vector<audit::JsonObject> subjects = root.Objects("subject");
  if (root.Text("predicateType") != kBundlePredicate || subjects.size() != 1) return std::nullopt;
  const audit::JsonObject predicate = root.Object("predicate");
  BundleSignature signature{.manifest_digest = subjects.front().Object("digest").Bytes("sha256"),
                            .signed_at = predicate.Bytes("signed"),
                            .claims = {predicate.Bytes("commit"), predicate.Bytes("expires")}};
  // The loader would take an empty digest to mean any digest.
  if (signature.manifest_digest.empty()) return std::nullopt;
  return signature;
}

}  // namespace

std::string BundleSignature::Describe() const {
  std::string text = "  digest   " + Printable(manifest_digest) + "\n  signer   " + signer +
                     "\n  signed   " + Printable(signed_at) + "\n";
  if (!claims.commit.empty()) text += "  commit   " + Printable(claims.commit) + "\n";
  return text + "  expires  " + (claims.expires.empty() ? "never" : Printable(claims.expires)) +
         "\n";
}

llvm::Expected<std::string> ParseExpiry(std::string_view text, audit::Time now) {
  std::string expires;
  if (const std::optional<std::chrono::milliseconds> length = ParseDuration(text)) {
    if (*length > std::chrono::years(100)) return MakeError("--expires: the limit is 100 years");
    expires = audit::FormatTime(now + *length);
  } else if (llvm::Expected<audit::TimeSpan> span = audit::ParseTimeSpan(text, now)) {
    expires = text.find(':') == std::string_view::npos ? span->end : span->begin;
  } else {
    llvm::consumeError(span.takeError());
    return MakeError(
        "--expires takes a duration (90s, 10m, 12h, 30d, 2w), a date (2030-01-31) or "
        "a time (2030-01-31T14:00:00Z), not " +
        Quoted(text));
  }
  if (expires <= audit::FormatTime(now)) {
    return MakeError("--expires: " + Quoted(text) + " is not in the future");
  }
  return expires;
}

llvm::Expected<std::vector<audit::PublicKey>> LoadPublicKeys(std::span<const std::string> paths) {
  std::vector<audit::PublicKey> keys;
  for (const std::string& path : paths) {
    CORDON_ASSIGN(audit::PublicKey key, audit::LoadPublicKey(path));
    keys.push_back(std::move(key));
  }
  return keys;
}

llvm::Expected<BundleSignature> SignFolder(const std::string& folder, const audit::SigningKey& key,
                                           const BundleClaims& claims, audit::Time now) {
  CORDON_ASSIGN(const check::Bundle bundle, check::ReadBundle(folder, ""));
  CORDON_TRY(RefuseUnlisted(folder, bundle.host_files));
  BundleSignature signature{bundle.manifest_sha256, Hex(key.Public().Fingerprint()),
                            audit::FormatTime(now), claims};
  CORDON_TRY(ReplaceFile(fs::path(folder) / kSignatureName,
                         audit::SignBundle(Statement(signature), key), 0644));
  return signature;
}

llvm::Expected<BundleSignature> OpenSignature(const std::string& folder,
                                              std::span<const audit::PublicKey> trusted,
                                              audit::Time now) {
  const std::string path = fs::path(folder) / kSignatureName;
  std::error_code error;
  const fs::file_status status = fs::status(folder, error);
  if (error) return SysError("read", folder, error.value());
  if (!fs::is_directory(status)) {
    return Untrusted(folder,
                     "only a bundle has a signature; 'cordon compile' and 'cordon sign' "
                     "make one");
  }
  if (!fs::is_regular_file(path, error) && error != std::errc::permission_denied) {
    return Untrusted(folder, "it is not signed; 'cordon sign' adds signature.json");
  }
  CORDON_ASSIGN(const std::string envelope, ReadFile(path, kMaxSignatureBytes));

  std::set<std::string> reasons;
  for (const audit::PublicKey& key : trusted) {
    llvm::Expected<audit::VerifiedStatement> opened = audit::VerifiedStatement::Open(envelope, key);
    if (!opened) {
      reasons.insert(llvm::toString(opened.takeError()));
      continue;
    }
    std::optional<BundleSignature> signature = ParseStatement(*opened);
    if (!signature) return Untrusted(folder, "signature.json does not sign a policy's bundle");
    const std::string& expires = signature->claims.expires;
    if (!expires.empty() && expires <= audit::FormatTime(now)) {
      return Untrusted(folder, "its signature expired at " + Printable(expires));
    }
    signature->signer = Hex(key.Fingerprint());
    return *signature;
  }
  return Untrusted(folder,
                   "signature.json is not by a trusted key: " + llvm::join(reasons, ", or "));
}

llvm::Error RefuseUnlisted(const std::string& folder, std::span<const std::string> listed) {
  std::set<std::string> known = {Normalised((fs::path(folder) / kSignatureName).native())};
  for (const std::string& path : listed) known.insert(Normalised(path));
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    const fs::file_status status = entry->symlink_status(error);
    if (fs::is_directory(status)) continue;
    if (!known.contains(Normalised(entry->path().native()))) {
      return MakeError(Quoted(entry->path().string()) +
                       " is not in the manifest, so no signature covers it; a signed bundle needs "
                       "a folder of its own");
    }
  }
  return error ? SysError("list", folder, error.value()) : llvm::Error::success();
}

llvm::Expected<BundleSignature> VerifyFolder(const std::string& folder,
                                             std::span<const audit::PublicKey> trusted,
                                             audit::Time now) {
  CORDON_ASSIGN(BundleSignature signature, OpenSignature(folder, trusted, now));
  CORDON_ASSIGN(const check::Bundle bundle, check::ReadBundle(folder, signature.manifest_digest));
  CORDON_TRY(RefuseUnlisted(folder, bundle.host_files));
  return signature;
}

}  // namespace cordon::enforcer
