#include "audit/signing/bundle.h"

#include <algorithm>

#include "audit/journal/base64.h"
#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"

namespace cordon::audit {
namespace {

constexpr std::string_view kMediaType = "application/vnd.dev.sigstore.bundle.v0.3+json";
constexpr std::string_view kPayloadType = "application/vnd.in-toto+json";

std::string HintFor(const PublicKey& key) { return Base64(AsBytes(key.Fingerprint())); }

// DSSE lets a signer use the standard alphabet or the URL-safe one.
std::optional<std::string> DecodeEitherBase64(std::string_view text) {
  if (text.find_first_of("+/") != std::string_view::npos) return DecodeBase64(text);
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  return DecodeBase64(standard);
}

}  // namespace

std::string PreAuthenticationEncoding(std::string_view payload_type, std::string_view payload) {
  std::string encoding = "DSSEv1";
  for (const std::string_view part : {payload_type, payload}) {
    encoding.append(" " + std::to_string(part.size()) + " ").append(part);
  }
  return encoding;
}

std::string SignBundle(std::string_view statement, const SigningKey& key) {
  std::string bundle;
  JsonWriter json(bundle);
  json.BeginObject().String("mediaType", kMediaType);
  json.BeginObject("verificationMaterial").BeginObject("publicKey");
  json.String("hint", HintFor(key.Public())).EndObject().EndObject();
  json.BeginObject("dsseEnvelope");
  json.String("payload", Base64(statement)).String("payloadType", kPayloadType);
  // There is no `keyid`, because cosign would skip the signature.
  json.BeginArray("signatures").BeginObject();
  json.String("sig", Base64(key.Sign(PreAuthenticationEncoding(kPayloadType, statement))));
  json.EndObject().EndArray().EndObject().EndObject();
  return bundle + '\n';
}

llvm::Expected<VerifiedStatement> VerifiedStatement::Open(std::string_view bundle,
                                                          const PublicKey& key) {
  return Open(bundle, {&key, 1});
}

llvm::Expected<VerifiedStatement> VerifiedStatement::Open(std::string_view bundle,
                                                          std::span<const PublicKey> keys) {
  JsonParser parser;
  const JsonObject root = parser.Parse(bundle);
  const JsonObject envelope = root.Object("dsseEnvelope");
  const std::vector<JsonObject> signatures = envelope.Objects("signatures");
  std::optional<std::string> payload = DecodeEitherBase64(envelope.Text("payload"));
  if (root.Text("mediaType") != kMediaType || envelope.Text("payloadType") != kPayloadType ||
      signatures.size() != 1 || !payload) {
    return MakeError("it is not a Sigstore bundle with one signed in-toto statement");
  }
  const auto key = std::ranges::find(
      keys, root.Object("verificationMaterial").Object("publicKey").Text("hint"), HintFor);
  if (key == keys.end()) return MakeError("it names another key as its signer");
  if (!key->Verifies(PreAuthenticationEncoding(kPayloadType, *payload),
                     DecodeEitherBase64(signatures.front().Text("sig")).value_or(""))) {
    return MakeError("its signature does not match its content");
  }
  return VerifiedStatement(std::move(*payload));
}

}  // namespace cordon::audit
