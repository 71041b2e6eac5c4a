// A filter sees one request and its reply, in HTTP/1 or HTTP/2, after the rules have allowed the
// request. It gets each part in order, and passes on what it likes, when it likes: to hold a
// request back, it keeps the head until it has seen enough of the body. It bounds what it keeps.
//
// The gateway frames what is passed on. A filter that changes a body's length removes or corrects
// Content-Length first, and an exchange whose body differs from that length is aborted. After
// Refuse, Answer or Abort, no filter is called again and whatever is passed on is dropped.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/http_message.h"
#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

struct GatewayContext;

// The parts of an exchange, in the order in which they come. A message that is complete always has
// an end, even if it has no body. The two directions may overlap.
class HttpParts {
 public:
  virtual ~HttpParts() = default;

  // The target is a path with its query, and Host is set, in HTTP/2 too.
  virtual void RequestHead(HttpHead head) = 0;
  virtual void RequestBody(std::string_view piece) = 0;
  virtual void RequestEnd(HttpFields trailers) = 0;

  virtual void InterimReply(HttpHead head) = 0;  // A 1xx other than 101.
  virtual void ReplyHead(HttpHead head) = 0;
  virtual void ReplyBody(std::string_view piece) = 0;
  virtual void ReplyEnd(HttpFields trailers) = 0;

  // These follow a ReplyHead of 101, which has no body and no end.
  virtual void UpgradedFromClient(std::string_view bytes) = 0;
  virtual void UpgradedFromServer(std::string_view bytes) = 0;
};

// A filter's place in its exchange. Its HttpParts methods pass a part on. Any method may be called
// from the filter's own methods, or later from the event loop, but not from the filter's factory.
class FilterLink : public HttpParts {
 public:
  virtual GatewayContext& context() = 0;
  virtual const Endpoint& endpoint() const = 0;
  // Journalled when the exchange ends. If `tls` is set, the request goes only over verified TLS.
  virtual Report& report() = 0;

  // While paused, this filter gets no part of the request, and the client is held back.
  virtual void PauseRequest() = 0;
  virtual void ResumeRequest() = 0;

  // Pauses the request until an approver has answered. A second question withdraws the first.
  virtual void Ask(Report question, std::function<void(bool allow)> then) = 0;

  // For a filter that makes much out of little. Once it calls AwaitClient, it gets no part of the
  // reply until the client has taken what was passed on and `then` has run.
  virtual bool client_blocked() const = 0;
  virtual void AwaitClient(std::function<void()> then) = 0;

  // Each of these ends the exchange, so set the report's `refusal`, `rule` and `error` first. The
  // server never sees a request complete that was not, and a reply that has begun is aborted.
  enum class When { kNow, kAfterRequestBody };  // The rest of the body is dropped either way.
  virtual void Refuse() = 0;                    // Cordon's usual reply: 403, 400, 429 or 502.
  virtual void Answer(HttpHead head, std::string body, When when) = 0;  // Sets Content-Length.
  virtual void Abort() = 0;
};

// Passes everything on unchanged. It is destroyed with its exchange, never during one of its own
// calls, and must then cancel whatever it waits for.
class HttpFilter : public HttpParts {
 public:
  explicit HttpFilter(FilterLink& link) : link_(link) {}

  void RequestHead(HttpHead head) override { link_.RequestHead(std::move(head)); }
  void RequestBody(std::string_view piece) override { link_.RequestBody(piece); }
  void RequestEnd(HttpFields trailers) override { link_.RequestEnd(std::move(trailers)); }
  void InterimReply(HttpHead head) override { link_.InterimReply(std::move(head)); }
  void ReplyHead(HttpHead head) override { link_.ReplyHead(std::move(head)); }
  void ReplyBody(std::string_view piece) override { link_.ReplyBody(piece); }
  void ReplyEnd(HttpFields trailers) override { link_.ReplyEnd(std::move(trailers)); }
  void UpgradedFromClient(std::string_view bytes) override { link_.UpgradedFromClient(bytes); }
  void UpgradedFromServer(std::string_view bytes) override { link_.UpgradedFromServer(bytes); }

  // The rules have changed, and still allow the request's method and path.
  virtual void Recheck() {}
  // Tells the client of the refusal in the report, in the way that its protocol has.
  virtual void SendRefusal() { link_.Refuse(); }

 protected:
  FilterLink& link() const { return link_; }

 private:
  FilterLink& link_;
};

}  // namespace cordon::enforcer
