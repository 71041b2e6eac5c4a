#include "runtime-enforcer/confined/gateway/testing/fuzz_secrets.h"

#include <cstdint>

#include "runtime-enforcer/confined/gateway/secrets/byte_range.h"
#include "runtime-enforcer/confined/gateway/secrets/decompressor.h"
#include "runtime-enforcer/confined/gateway/secrets/request_target.h"
#include "runtime-enforcer/confined/gateway/secrets/sigv4.h"
#include "runtime-enforcer/confined/gateway/secrets/spellings.h"
#include "runtime-enforcer/confined/gateway/secrets/websocket_mask.h"
#include "support/error.h"

namespace cordon::testing {
namespace {

using namespace enforcer;
using namespace std::string_literals;

constexpr std::string_view kFuzzedValue = "made/up+token";

const ValueFinder& FuzzedValues() {
  static const ValueFinder values = [] {
    ValueFinder finder;
    finder.Add(kFuzzedValue);
    return finder;
  }();
  return values;
}

void FuzzMask(std::string_view bytes) {
  for (const std::string_view form : {kFuzzedValue, std::string_view("made\\/up%2btoken")}) {
    const size_t half = bytes.size() / 2;
    const std::string text =
        std::string(bytes.substr(0, half)).append(form).append(bytes.substr(half));
    Mask mask(FuzzedValues());
    std::string out;
    for (size_t at = 0; at < text.size(); at += 7) out += mask.Feed(text.substr(at, 7));
    out += mask.FeedLast();
    CORDON_CHECK(out.size() == text.size() && out.find(kFuzzedValue) == std::string::npos &&
                     out.substr(half + 1, 11) == "***********",
                 "a value is masked whatever is around it");
  }
}

// The payloads of the data frames, or nothing if the frames are refused.
std::optional<std::string> MessagesOf(std::string_view bytes, size_t piece) {
  WebSocketMask mask(FuzzedValues());
  std::string frames;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    const std::optional<std::string> out = mask.Feed(bytes.substr(at, piece));
    if (!out) return std::nullopt;
    frames += *out;
  }
  CORDON_CHECK(WebSocketMask(FuzzedValues()).Feed(frames).has_value(), "its own frames are valid");
  FrameReader reader(FrameReader::Format::kWebSocket);
  std::string messages;
  std::string_view rest = frames;
  while (const std::optional<FrameReader::Piece> part = reader.Next(rest)) {
    if ((part->header[0] & 8) != 0) continue;
    messages += part->bytes;
    if (part->last && (part->header[0] & 0x80) != 0) messages += '\n';
  }
  return messages;
}

void FuzzFrames(std::string_view bytes) {
  for (const size_t piece : {1, 4096}) {
    CORDON_CHECK(MessagesOf(bytes, piece).value_or("").find(kFuzzedValue) == std::string::npos,
                 "no message holds the value");
  }
  for (const auto format : {FrameReader::Format::kGrpc, FrameReader::Format::kAwsEvents}) {
    FrameReader reader(format);
    for (std::string_view rest = bytes; !rest.empty();) reader.Next(rest);
  }
}

void FuzzRanges(std::string_view bytes) {
  const auto [request, reply] = llvm::StringRef(bytes).split('\n');
  const std::optional<ByteRange> asked = ByteRange::Parse(request);
  const std::optional<ContentRange> got = ContentRange::Parse(reply);
  const std::optional<ContentRange> part = asked && got ? Narrow(*asked, *got, 100) : std::nullopt;
  CORDON_CHECK(
      !part || (got->first <= part->first && part->first <= part->last && part->last <= got->last),
      "what is passed on lies within what came");
}

void FuzzCodings(std::string_view bytes) {
  for (const char* const coding : {"gzip", "deflate", "zstd"}) {
    CORDON_CHECK(Decompressor::For(coding)->Whole(bytes, 1 << 20).value_or("").size() <= 1 << 20,
                 "the output is bounded");
  }
}

void FuzzSigning(std::string_view bytes) {
  CORDON_CHECK(RequestTarget(bytes).ToString() == bytes, "a target is kept as it was written");
  CORDON_CHECK(DecodeQueryPart(PercentEncode(bytes)) == bytes, "an escape can be undone");
  const auto [target, authorization] = llvm::StringRef(bytes).split('\n');
  HttpHead head{
      .method = "PUT",
      .target = target.str(),
      .fields = {{"Host", "a.com"}, {"X-Amz-Date", "1"}, {"Authorization", authorization.str()}}};
  const std::optional<AwsClaim> claim = AwsClaim::Read(head);
  AwsSigner signer(claim.value_or(AwsClaim{}), {"made-up-key", "id", "session"});
  if (claim) {
    signer.SignRequest(head, "UNSIGNED-PAYLOAD");
    const std::optional<AwsClaim> again = AwsClaim::Read(head);
    CORDON_CHECK(again && again->key_id == "id" && again->scope == claim->scope,
                 "only the key changes");
  }
  SignedChunks chunks;
  const std::optional<std::string> out = chunks.Feed(bytes, signer);
  CORDON_CHECK(!out || out->size() + chunks.held() == bytes.size(), "a body keeps its length");
}

}  // namespace

void FuzzSecretParsers(std::string_view bytes) {
  FuzzMask(bytes);
  FuzzFrames(bytes);
  FuzzRanges(bytes);
  FuzzCodings(bytes);
  FuzzSigning(bytes);
}

std::vector<std::string> SecretSeeds() {
  const std::string signature(64, '0');
  const std::string chunk = ";chunk-signature=" + signature + "\r\n";
  return {
      "made&#47;up\\u002btoke bWFkZS91cCt0b2tlbg== 6d 61 64 m\0a\0d\0e\0"s,
      "\x01\x05made/\x89\x01p\x80\x08up+token\x82\x7e\0\1a"s,
      "bytes=200-299\nbytes 100-399/1000",
      "bytes=-5\nbytes 895-999/*",
      "\x4b\x4c\x4a\x06\0"s,
      "\x28\xb5\x2f\xfd\0\x58\x19\0\0abc"s,
      "/a/../b%20?c=d+e&f\nAWS4-HMAC-SHA256 Credential=K/1/r/s3/aws4_request, SignedHeaders=host",
      "/?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=K%2F1/r/s/aws4_request&X-Amz-Date=1",
      "3" + chunk + "abc\r\n0" + chunk + "a:b\r\nx-amz-trailer-signature:" + signature +
          "\r\n\r\n"};
}

}  // namespace cordon::testing
