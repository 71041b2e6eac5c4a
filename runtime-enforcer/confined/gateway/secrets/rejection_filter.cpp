// Reads a secret again when a server rejects it. The rejection is held meanwhile, so that a client
// that retries at once has the new value.
#include <algorithm>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxRejectionBytes = 64 << 10;

// AWS answers an expired token with 400 or 403, and gRPC has a status of its own.
bool Rejects(const HttpHead& reply, const Secret& secret) {
  return reply.status == 401 || reply.Lists("grpc-status", "16") ||
         (secret.signs() && (reply.status == 400 || reply.status == 403));
}

class RejectionFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;

  void ReplyHead(HttpHead head) override {
    for (const std::string& name : link().report().secrets) {
      Secret& secret = link().context().secrets.Named(name);
      if (Rejects(head, secret) && secret.Refresh(Secret::Cause::kRejection, on_read_)) ++awaited_;
    }
    if (awaited_ == 0) return link().ReplyHead(std::move(head));
    head_ = std::move(head);
    patience_.After(Secret::kPatience);
  }

  void ReplyBody(std::string_view piece) override {
    if (!head_) return link().ReplyBody(piece);
    body_ += piece;
    if (body_.size() > kMaxRejectionBytes) Release();
  }

  void ReplyEnd(HttpFields trailers) override {
    if (!head_) return link().ReplyEnd(std::move(trailers));
    trailers_ = std::move(trailers);
  }

 private:
  void Release() {
    if (!head_) return;
    patience_.Stop();
    link().ReplyHead(*std::exchange(head_, std::nullopt));
    if (!body_.empty()) link().ReplyBody(std::exchange(body_, {}));
    if (trailers_) link().ReplyEnd(std::move(*trailers_));
  }

  size_t awaited_ = 0;
  std::shared_ptr<Secret::Done> on_read_ = std::make_shared<Secret::Done>([this] {
    if (--awaited_ == 0) Release();
  });
  Trigger patience_{[this] { Release(); }};
  std::optional<HttpHead> head_;
  std::string body_;
  std::optional<HttpFields> trailers_;
};

}  // namespace

std::unique_ptr<HttpFilter> MakeRejectionFilter(FilterLink& link, const HttpHead& request) {
  return MayCarrySecret(link, request) ? std::make_unique<RejectionFilter>(link) : nullptr;
}

}  // namespace cordon::enforcer
