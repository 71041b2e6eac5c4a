// Signs again, with the real AWS credentials, a request that the workload has signed with
// stand-ins.
#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"
#include "runtime-enforcer/confined/gateway/secrets/sigv4.h"

namespace cordon::enforcer {
namespace {

// A signature covers the body's digest. Unless the client states that, as S3's do, the body waits
// here. The limit is for all requests together.
constexpr size_t kMaxUnsignedBytes = 128 << 20;
size_t all_unsigned_bytes = 0;

constexpr std::string_view kSignedChunks = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";

class SigningFilter : public HttpFilter {
 public:
  SigningFilter(FilterLink& link, const Secret& secret, AwsClaim claim, const HttpHead& request)
      : HttpFilter(link), secret_(secret), claim_(std::move(claim)) {
    // An HTTP block normalises the path, but to S3 "a//b" and "a/b" are different objects.
    renamed_ = claim_.is_for_s3() &&
               FindHttpBlock(link.context().rules, link.endpoint()) != nullptr &&
               claim_.HasChanged(request, secret.stand_ins().front().value);
  }
  ~SigningFilter() override { Hold(0); }

  void RequestHead(HttpHead head) override {
    if (renamed_)
      return Refuse(Refusal::kMalformed, "its AWS signature is not for the normalised path");
    const std::string& payload = claim_.payload;
    if (payload.starts_with(kSignedChunks)) {
      chunks_.emplace();
    } else if (payload.starts_with("STREAMING-AWS4")) {
      return Refuse(Refusal::kMalformed, "the gateway cannot sign a body of the kind " + payload);
    }
    if (!payload.empty()) return Send(std::move(head), payload);
    if (!head.has_body) return Send(std::move(head), Sha256Hex(""));
    if (head.ContentLength() > kMaxUnsignedBytes) return RefuseAsTooLarge();
    head_ = std::move(head);
  }

  void RequestBody(std::string_view piece) override {
    if (head_) {
      if (!Hold(body_.size() + piece.size())) return RefuseAsTooLarge();
      body_ += piece;
    } else if (chunks_) {
      const std::optional<std::string> ready = chunks_->Feed(piece, *signer_);
      if (!ready) return RefuseChunks();
      if (!Hold(chunks_->held())) return RefuseAsTooLarge();
      if (!ready->empty()) link().RequestBody(*ready);
    } else {
      link().RequestBody(piece);
    }
  }

  void RequestEnd(HttpFields trailers) override {
    if (chunks_ && !chunks_->complete()) return RefuseChunks();
    if (head_) Send(std::move(*head_), Sha256Hex(body_));
    if (!body_.empty()) link().RequestBody(std::exchange(body_, {}));
    link().RequestEnd(std::move(trailers));
  }

 private:
  void Send(HttpHead head, const std::string& payload) {
    const std::vector<std::string>& parts = secret_.parts();
    signer_.emplace(claim_,
                    AwsCredentials{parts[SecretBinding::kValue], parts[SecretBinding::kAwsKeyId],
                                   parts[SecretBinding::kAwsSessionToken]});
    signer_->SignRequest(head, payload);
    std::vector<std::string>& used = link().report().secrets;
    if (!llvm::is_contained(used, secret_.name())) used.push_back(secret_.name());
    link().RequestHead(std::move(head));
  }

  bool Hold(size_t bytes) {
    all_unsigned_bytes += bytes - std::exchange(held_, bytes);
    return all_unsigned_bytes <= kMaxUnsignedBytes;
  }

  void RefuseAsTooLarge() {
    Refuse(Refusal::kLimit, "at most 128 MiB of bodies can wait for their AWS signatures");
  }

  void RefuseChunks() {
    Refuse(Refusal::kMalformed, "its body is not made of signed chunks of at most 16 MiB");
  }

  void Refuse(Refusal refusal, std::string why) {
    link().report().refusal = refusal;
    link().report().error = std::move(why);
    link().Refuse();
  }

  const Secret& secret_;
  const AwsClaim claim_;
  bool renamed_ = false;
  std::optional<AwsSigner> signer_;
  std::optional<SignedChunks> chunks_;
  std::optional<HttpHead> head_;  // Set if it waits for the body.
  std::string body_;
  size_t held_ = 0;
};

}  // namespace

std::unique_ptr<HttpFilter> MakeSigningFilter(FilterLink& link, const HttpHead& request) {
  if (!MayCarrySecret(link, request)) return nullptr;
  Secrets& secrets = link.context().secrets;
  for (const SecretRule* const rule : secrets.RulesFor(link.endpoint())) {
    if (rule->form != SecretRule::Form::kSigV4) continue;
    const Secret& secret = secrets.Named(rule->name);
    std::optional<AwsClaim> claim = AwsClaim::Read(request);
    if (claim && claim->key_id == secret.stand_ins().at(SecretBinding::kAwsKeyId).value)
      return std::make_unique<SigningFilter>(link, secret, std::move(*claim), request);
  }
  return nullptr;
}

}  // namespace cordon::enforcer
