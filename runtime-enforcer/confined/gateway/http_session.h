// The requests of one connection, one at a time: each is checked, decided and re-serialised, and
// the next is not looked at before its reply has ended.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/http_message.h"
#include "runtime-enforcer/confined/gateway/upstream.h"

namespace cordon::enforcer {

class HttpSession {
 public:
  enum class Next { kGoOn, kClose, kAbort, kRelay };  // kRelay follows an upgrade.

  HttpSession(GatewayContext& context, const Endpoint& endpoint, const Report& connection,
              Stream& client, Upstream& upstream, std::function<void()> on_change);
  ~HttpSession();

  void FromClient(std::string_view bytes) { from_client_ += bytes; }
  void FromUpstream(std::string_view bytes) { from_upstream_ += bytes; }

  // Makes as much progress as it can without blocking.
  Next Advance();

  void Tick();

  // After a reload: the rule that refuses the request in progress, if one does.
  std::optional<std::string> Recheck();

  // Reports the request in progress, if there is one.
  void Finish();

  bool HasUnsent() const;

 private:
  struct Exchange;

  Next ReadRequestHead();
  void Decide();
  Next Forward();
  Next ReadRequestBody();
  Next ReadResponse();
  Next OnResponseHead(std::string& out);
  Next OnUpstreamGone();
  Next Answer(int status, const std::string& text);
  Next Refuse();
  Next Step();
  void Tell();

  GatewayContext& context_;
  const Endpoint& endpoint_;
  const Report& connection_;
  Stream& client_;
  Upstream& upstream_;
  std::function<void()> on_change_;
  std::string from_client_;
  std::string from_upstream_;
  std::unique_ptr<Exchange> exchange_;
  uint64_t forwarded_ = 0;  // Requests sent on the current upstream connection.
};

}  // namespace cordon::enforcer
