// AWS Signature Version 4. The workload signs with stand-ins, and the gateway signs the same
// request again, for the same time, region and service, with the real credentials.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/confined/gateway/http_message.h"
#include "support/sha256.h"

namespace cordon::enforcer {

struct AwsCredentials {
  std::string secret_key;
  std::string key_id;
  std::string session_token;  // Empty for a long-term key.
};

// What a client's signature says about itself.
struct AwsClaim {
  bool in_query = false;  // A presigned URL.
  std::string key_id;
  std::string scope;  // "20270104/us-east-1/s3/aws4_request"
  std::string time;   // "20270104T101500Z"
  std::vector<std::string> headers;
  std::string signature;
  std::string payload;  // The body's digest or a word such as UNSIGNED-PAYLOAD. Empty if not said.

  // Absent unless the request has a well-formed signature of version 4.
  static std::optional<AwsClaim> Read(const HttpHead& request);

  bool is_for_s3() const;
  // Whether `request` is no longer what the holder of `secret_key` signed. False if it cannot tell.
  bool HasChanged(HttpHead request, const std::string& secret_key) const;
};

// Signs one request, and then the chunks of its body.
class AwsSigner {
 public:
  AwsSigner(AwsClaim claim, AwsCredentials credentials);

  // Replaces the request's signature. `payload` is the claim's, or else the body's digest in hex.
  void SignRequest(HttpHead& request, std::string_view payload);

  // These return the next signature of the chain.
  const std::string& SignChunk(std::string_view data);
  const std::string& SignTrailer(std::string_view lines);

 private:
  const std::string& Sign(std::string_view kind, const std::string& digests);

  AwsClaim claim_;
  AwsCredentials credentials_;
  Digest key_{};
  std::string signature_;
};

// Replaces the signatures in an aws-chunked body. The length stays the same.
class SignedChunks {
 public:
  static constexpr size_t kMaxChunkBytes = 16 << 20;

  // Returns what is ready to be sent. Absent if the body is malformed, or a chunk is too large.
  std::optional<std::string> Feed(std::string_view piece, AwsSigner& signer);

  bool complete() const { return in_trailer_ && pending_.empty() && trailer_.empty(); }
  size_t held() const { return pending_.size(); }

 private:
  std::string pending_;
  bool in_trailer_ = false;
  std::string trailer_;
};

}  // namespace cordon::enforcer
