// Masks every part of a reply: its heads, body, trailers and WebSocket messages.
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"
#include "runtime-enforcer/confined/gateway/secrets/websocket_mask.h"

namespace cordon::enforcer {
namespace {

class MaskFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;

  void RequestHead(HttpHead head) override {
    head.Remove("sec-websocket-extensions");  // They compress frames.
    asked_for_websocket_ = head.Lists("upgrade", "websocket");
    link().RequestHead(std::move(head));
  }

  void InterimReply(HttpHead head) override { link().InterimReply(MaskHead(std::move(head))); }

  void ReplyHead(HttpHead head) override {
    if (head.status == 101 && (asked_for_websocket_ || head.Lists("upgrade", "websocket")))
      websocket_.emplace(values_);
    for (const std::string_view type : head.Values("content-type")) {
      if (const auto format = FrameReader::FormatOf(type)) frames_.emplace(*format);
    }
    link().ReplyHead(MaskHead(std::move(head)));
  }

  void ReplyBody(std::string_view piece) override {
    // A client may wait for the last byte of a message before it sends its next one.
    for (std::string_view rest = piece; frames_ && !rest.empty();) frames_->Next(rest);
    Pass(frames_ && frames_->between_frames() ? mask_.FeedLast(piece) : mask_.Feed(piece));
  }

  void ReplyEnd(HttpFields trailers) override {
    Pass(mask_.FeedLast());
    MaskFields(trailers);
    link().ReplyEnd(std::move(trailers));
  }

  void UpgradedFromServer(std::string_view bytes) override {
    // Nothing says where another protocol's messages end, so nothing can be held back.
    if (!websocket_) return link().UpgradedFromServer(mask_.FeedLast(bytes));
    const std::optional<std::string> masked = websocket_->Feed(bytes);
    if (!masked) return WithholdReply(link(), "a WebSocket frame is compressed or malformed");
    if (!masked->empty()) link().UpgradedFromServer(*masked);
  }

 private:
  void Pass(std::string_view piece) {
    if (!piece.empty()) link().ReplyBody(piece);
  }

  void MaskFields(HttpFields& fields) const {
    for (auto& [name, value] : fields) {
      name = Masked(values_, name);
      value = Masked(values_, value);
    }
  }

  HttpHead MaskHead(HttpHead head) const {
    head.reason = Masked(values_, head.reason);
    MaskFields(head.fields);
    return head;
  }

  const ValueFinder& values_ = link().context().secrets.values();
  Mask mask_{values_};
  std::optional<FrameReader> frames_;
  bool asked_for_websocket_ = false;
  std::optional<WebSocketMask> websocket_;
};

}  // namespace

std::unique_ptr<HttpFilter> MakeMaskFilter(FilterLink& link, const HttpHead& /*request*/) {
  return MayEchoSecret(link) ? std::make_unique<MaskFilter>(link) : nullptr;
}

bool MayEchoSecret(FilterLink& link) {
  const Proxy* const proxy = link.context().proxies.For(link.endpoint());
  return link.context().secrets.AnyFor(link.endpoint()) ||
         (proxy != nullptr && !proxy->tunnels && !proxy->authorization.empty());
}

void WithholdReply(FilterLink& link, const std::string& why) {
  // The reason may quote the reply.
  link.report().error = "the reply cannot be checked for secrets, because " +
                        Masked(link.context().secrets.values(), why);
  link.Refuse();
}

}  // namespace cordon::enforcer
