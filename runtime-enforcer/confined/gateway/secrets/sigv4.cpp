#include "runtime-enforcer/confined/gateway/secrets/sigv4.h"

#include <algorithm>
#include <array>
#include <set>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <openssl/hmac.h>

#include "runtime-enforcer/confined/gateway/secrets/request_target.h"
#include "runtime-enforcer/confined/gateway/secrets/spellings.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::string_view kAwsAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kChunkSignature = ";chunk-signature=";
constexpr std::string_view kTrailerSignature = "x-amz-trailer-signature:";
constexpr size_t kSignatureDigits = 64;
constexpr size_t kMaxChunkLineBytes = 4096;

// The gateway sets these for each hop, after the request is signed.
constexpr std::array<std::string_view, 6> kHopHeaders = {
    "authorization", "connection", "expect", "keep-alive", "te", "transfer-encoding"};

Digest HmacSha256(std::string_view key, std::string_view text) {
  Digest digest{};
  const auto* const bytes = reinterpret_cast<const unsigned char*>(text.data());
  CORDON_CHECK(::HMAC(::EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes, text.size(),
                      digest.data(), nullptr) != nullptr,
               "OpenSSL has SHA-256");
  return digest;
}

std::string OnlyValue(const HttpHead& head, std::string_view name) {
  const std::vector<std::string_view> values = head.Values(name);
  return values.size() == 1 ? std::string(values[0]) : "";
}

// S3 signs the path as it is sent. Other services normalise it, and encode it a second time.
std::string CanonicalPath(const std::string& path, bool for_s3) {
  if (for_s3) return path;
  std::vector<std::string> segments;
  for (const llvm::StringRef segment : llvm::split(path, '/')) {
    if (segment == ".." && !segments.empty()) segments.pop_back();
    if (!segment.empty() && segment != "." && segment != "..")
      segments.push_back(PercentEncode(segment));
  }
  return "/" + llvm::join(segments, "/") + (!segments.empty() && path.ends_with('/') ? "/" : "");
}

std::string CanonicalQuery(const RequestTarget& target) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const auto& [name, value] : target.query) {
    if (name.empty() && !value) continue;
    pairs.emplace_back(PercentEncode(DecodeQueryPart(name)),
                       PercentEncode(DecodeQueryPart(value.value_or(""))));
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs) text += (text.empty() ? "" : "&") + name + "=" + value;
  return text;
}

std::string CanonicalHeader(const HttpHead& request, const std::string& name) {
  std::vector<std::string> values;
  for (const std::string_view value : request.Values(name)) {
    llvm::SmallVector<llvm::StringRef> words;
    llvm::SplitString(value, words, " \t");
    values.push_back(llvm::join(words, " "));
  }
  return name + ":" + llvm::join(values, ",") + "\n";
}

}  // namespace

std::optional<AwsClaim> AwsClaim::Read(const HttpHead& request) {
  AwsClaim claim{.payload = OnlyValue(request, "x-amz-content-sha256")};
  std::string credential;
  std::string headers;
  const std::string authorization = OnlyValue(request, "authorization");
  if (const auto [algorithm, rest] = llvm::StringRef(authorization).split(' ');
      std::string_view(algorithm) == kAwsAlgorithm) {
    for (const llvm::StringRef part : llvm::split(rest, ',')) {
      const auto [name, value] = part.trim().split('=');
      if (name == "Credential") credential = value;
      if (name == "SignedHeaders") headers = value;
      if (name == "Signature") claim.signature = value;
    }
    claim.time = OnlyValue(request, "x-amz-date");
  } else if (const RequestTarget target(request.target);
             target.Value("X-Amz-Algorithm") == kAwsAlgorithm) {
    claim.in_query = true;
    credential = target.Value("X-Amz-Credential");
    headers = target.Value("X-Amz-SignedHeaders");
    claim.signature = target.Value("X-Amz-Signature");
    claim.time = target.Value("X-Amz-Date");
  }
  const auto [key_id, scope] = llvm::StringRef(credential).split('/');
  const auto plain = [](char c) { return llvm::isAlnum(c) || c == '-' || c == '/' || c == '_'; };
  if (scope.count('/') != 3 || !EndsWith(scope, "/aws4_request") || claim.time.empty() ||
      !llvm::all_of(credential + claim.time, plain)) {
    return std::nullopt;
  }
  claim.key_id = key_id;
  claim.scope = scope;
  for (const llvm::StringRef name : llvm::split(headers, ';'))
    claim.headers.push_back(name.lower());
  if (claim.headers.size() > kMaxFields) return std::nullopt;
  if (claim.in_query && claim.payload.empty() && claim.is_for_s3())
    claim.payload = "UNSIGNED-PAYLOAD";
  return claim;
}

bool AwsClaim::is_for_s3() const {
  const llvm::StringRef service = llvm::StringRef(scope).rsplit('/').first.rsplit('/').second;
  return service == "s3" || service == "s3express" || StartsWith(service, "s3-");
}

bool AwsClaim::HasChanged(HttpHead request, const std::string& secret_key) const {
  if (payload.empty()) return false;
  AwsSigner(*this, {secret_key, key_id}).SignRequest(request, payload);
  const std::optional<AwsClaim> again = Read(request);
  return again && again->headers == headers && again->signature != signature;
}

AwsSigner::AwsSigner(AwsClaim claim, AwsCredentials credentials)
    : claim_(std::move(claim)), credentials_(std::move(credentials)) {
  std::string key = "AWS4" + credentials_.secret_key;
  for (const llvm::StringRef part : llvm::split(claim_.scope, '/')) {
    key_ = HmacSha256(key, part);
    key = AsBytes(key_);
  }
}

void AwsSigner::SignRequest(HttpHead& request, std::string_view payload) {
  constexpr std::string_view kToken = "X-Amz-Security-Token";
  const std::string& token = credentials_.session_token;
  request.Remove(kToken);
  if (!claim_.in_query && !token.empty()) request.Set(kToken, token);

  // With the host signed, a signature that one host receives is of no use at another.
  std::set<std::string> names = {"host", "x-amz-security-token"};
  names.insert(claim_.headers.begin(), claim_.headers.end());
  std::erase_if(names, [&](const std::string& name) {
    return request.Values(name).empty() || llvm::is_contained(kHopHeaders, name);
  });
  const std::string signed_names = llvm::join(names, ";");
  const std::string credential = credentials_.key_id + "/" + claim_.scope;

  RequestTarget target(request.target);
  if (claim_.in_query) {
    target.Remove("X-Amz-Signature");
    target.Remove(kToken);
    target.Set("X-Amz-Credential", credential);
    target.Set("X-Amz-SignedHeaders", signed_names);
    if (!token.empty()) target.Set(kToken, token);
  }
  std::string canonical = request.method + "\n" + CanonicalPath(target.path, claim_.is_for_s3()) +
                          "\n" + CanonicalQuery(target) + "\n";
  for (const std::string& name : names) canonical += CanonicalHeader(request, name);
  (canonical += "\n" + signed_names + "\n") += payload;
  Sign("", Sha256Hex(canonical));

  if (claim_.in_query) {
    target.Set("X-Amz-Signature", signature_);
    request.target = target.ToString();
  } else {
    request.Set("Authorization", std::string(kAwsAlgorithm) + " Credential=" + credential +
                                     ", SignedHeaders=" + signed_names +
                                     ", Signature=" + signature_);
  }
}

const std::string& AwsSigner::SignChunk(std::string_view data) {
  return Sign("-PAYLOAD", signature_ + "\n" + Sha256Hex("") + "\n" + Sha256Hex(data));
}

const std::string& AwsSigner::SignTrailer(std::string_view lines) {
  return Sign("-TRAILER", signature_ + "\n" + Sha256Hex(lines));
}

const std::string& AwsSigner::Sign(std::string_view kind, const std::string& digests) {
  const std::string text = std::string(kAwsAlgorithm).append(kind) + "\n" + claim_.time + "\n" +
                           claim_.scope + "\n" + digests;
  return signature_ = Hex(HmacSha256(AsBytes(key_), text));
}

// Each chunk is "SIZE;chunk-signature=HEX\r\nDATA\r\n". The last has no data, and lines follow it.
std::optional<std::string> SignedChunks::Feed(std::string_view piece, AwsSigner& signer) {
  pending_ += piece;
  llvm::StringRef rest = pending_;
  std::string out;
  while (!rest.empty()) {
    const size_t line_end = rest.take_front(kMaxChunkLineBytes).find('\n');
    if (line_end == llvm::StringRef::npos) {
      if (rest.size() >= kMaxChunkLineBytes) return std::nullopt;
      break;
    }
    std::string line = rest.take_front(line_end + 1).str();
    llvm::StringRef text = llvm::StringRef(line).rtrim("\r\n");
    const auto replace = [&](const std::string& signature) {
      std::ranges::copy(signature, line.begin() + (text.data() - line.data()));
    };
    size_t size = 0;
    if (!in_trailer_) {
      if (text.consumeInteger(16, size) || size > kMaxChunkBytes ||
          !text.consume_front(kChunkSignature) || text.size() != kSignatureDigits) {
        return std::nullopt;
      }
      const size_t data = size;
      size += size > 0 ? 2 : 0;
      if (rest.size() < line.size() + size) break;
      replace(signer.SignChunk(rest.substr(line.size(), data)));
      in_trailer_ = size == 0;
    } else if (text.consume_front(kTrailerSignature)) {
      if (text.size() != kSignatureDigits) return std::nullopt;
      replace(signer.SignTrailer(std::exchange(trailer_, {})));
    } else if (!text.empty()) {
      trailer_ += text.str() + "\n";
      if (trailer_.size() > kMaxChunkLineBytes) return std::nullopt;
    }
    (out += line) += rest.substr(line.size(), size);
    rest = rest.drop_front(line.size() + size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return out;
}

}  // namespace cordon::enforcer
