// The life of one request, in any version of HTTP: it is checked, decided, put to an approver,
// passed through the filters, reported, and decided again after a reload. A Transport does the
// framing.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/http_filter.h"
#include "runtime-enforcer/confined/gateway/http_part.h"

namespace cordon::enforcer {

// What the requests of one connection share.
struct Route {
  GatewayContext& context;
  const Endpoint& endpoint;
  const Report& connection;
  bool tls = false;
};

// No method may call the exchange back, other than to read its state.
class Transport {
 public:
  virtual ~Transport() = default;

  // After kFailed, the connection's report says why.
  enum class Server { kOpening, kReady, kFailed };
  virtual Server OpenServer() = 0;

  virtual void ToServer(HttpPart part) = 0;
  virtual void ToClient(HttpPart part) = 0;
  virtual void ResetServer() = 0;
  virtual void ResetClient() = 0;
  virtual bool client_blocked() const = 0;

  // Asks for a call of Exchange::Advance.
  virtual void Wake() = 0;
};

class Exchange {
 public:
  Exchange(const Route& route, Transport& transport);
  ~Exchange();

  // The head comes first, unless the request is so broken that Reject has to.
  void FromClient(HttpPart part);
  void FromServer(HttpPart part);
  void Reject(const HttpHead& head, Refusal refusal, std::string why);
  void Drop(const HttpHead& head, std::string why);  // For one that can no longer be answered.

  // The server has failed. The client gets a 502, or a reset if its reply has begun.
  void Fail(std::string error);

  void Advance();
  void Tick();

  // After a reload. Returns whether it has cut off a request that the server had.
  bool Recheck();

  // Reports the request, unless that is done. Nothing passes after it.
  void Finish();

  // While one is false, further parts pile up in memory.
  bool wants_request() const;
  bool wants_reply() const;

  const HttpHead& request() const { return head_; }
  Report& report() { return report_; }
  bool sent() const { return sent_; }  // The server has the head.
  bool sent_whole() const { return sent_whole_; }
  bool waits_for_server() const { return !over_ && !sent_ && !question_ && !outlet_.empty(); }
  bool has_unsent() const;  // More will go to the server without an approver's answer.
  bool request_done() const { return request_done_; }
  bool reply_begun() const { return reply_begun_; }
  bool reply_done() const { return reply_done_; }
  bool answered() const { return over_; }  // The server has no more part in it.
  // The client may hold its body back for a "100 Continue" that it has not been sent.
  bool awaits_continue() const;

 private:
  class Link;
  using When = FilterLink::When;

  // How much more of a body its head has promised, if it gave a length.
  struct Promise {
    std::optional<uint64_t> left;
    bool Keeps(const HttpPart& part);
  };

  void Describe(const HttpHead& head);
  void Begin(HttpHead head);
  void Decide();
  void StartFilters();
  bool LacksFilter();
  void OpenServer();
  void PassRequest(size_t link, HttpPart part);
  void PassReply(size_t links_left, HttpPart part);
  void ToServer(HttpPart part);
  void ToClient(HttpPart part);
  void Refuse(Refusal refusal, std::string why);
  void Refuse();
  void Answer(HttpHead head, std::string body, When when);
  void SendAnswer();
  void Abort();
  void GiveUp();
  void Conclude();

  const Route& route_;
  Transport& transport_;
  HttpHead head_;
  Report report_;
  Stopwatch stopwatch_;
  MonitorLink::Ticket question_;
  PartQueue inlet_;   // Paused until the request is allowed.
  PartQueue outlet_;  // Paused until the server is ready.
  std::vector<std::unique_ptr<Link>> links_;
  Promise request_promise_;
  Promise reply_promise_;
  std::optional<std::pair<HttpHead, std::string>> answer_;  // Waits for the request's end.
  bool approved_ = false;
  bool inspected_ = false;
  bool head_held_ = true;  // It has not yet come out of the filters.
  bool continued_ = false;
  bool sent_ = false;
  bool sent_whole_ = false;
  bool request_done_ = false;
  bool reply_begun_ = false;
  bool reply_done_ = false;
  bool over_ = false;
};

}  // namespace cordon::enforcer
