// One TCP connection through the gateway, from its verdict to its report.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime-enforcer/confined/gateway/http_session.h"
#include "runtime-enforcer/confined/gateway/opening.h"
#include "runtime-enforcer/confined/gateway/upstream.h"

namespace cordon::enforcer {

class Connection {
 public:
  // `report` holds the connection's number. For an inbound connection it also holds the rule, and
  // `inside` is set. `on_closed` must not destroy the connection before the loop's next turn.
  Connection(GatewayContext& context, UniqueFd client, Endpoint endpoint, Report report,
             SocketSource inside, std::function<void()> on_closed);

  void Begin(Owner owner);
  void Tick();

  // Checks the connection against the rules again, after a reload.
  void Recheck(Refusal change, const std::string& why);

  // At the end of the run: whether all that the workload sent has been passed on.
  bool IsDrained();
  void Close();
  void Abort();
  void Refuse(Refusal refusal, const std::string& why = "");

 private:
  enum class Phase {
    kNew,
    kAsking,
    kOpening,  // Until the client's first bytes show what it speaks.
    kProbing,  // Until the server's handshake shows whether it speaks HTTP/2.
    kRelay,
    kHttp,
    // Reading the client's last bytes, because closing with unread bytes would reset the reply.
    kClosing,
    kClosed,
  };

  void Decide();
  void Admit();
  void FromClient(std::string_view bytes);
  void FromUpstream(std::string_view bytes);
  void Advance();
  void Examine();
  void OnTls(const Opening& hello);
  void Probe();
  void AcceptTls(Alpn alpn);
  void StartHttp(Alpn version);
  void StartRelay();
  void Release();
  void SendRaw(std::string_view bytes);
  void OnTimer();
  void Relay();
  void Conclude();
  bool CarriesOnlyHttp() const;
  bool AllowsSomeRequest() const;

  GatewayContext& context_;
  Endpoint endpoint_;
  Report report_;
  std::function<void()> on_closed_;
  Stream client_;
  Upstream upstream_;
  Phase phase_ = Phase::kNew;
  bool approved_ = false;
  bool only_http_ = false;
  MonitorLink::Ticket question_;
  std::string opening_;
  size_t released_ = 0;   // How much of the opening has gone upstream.
  std::string greeting_;  // What the server has sent with its handshake, while probing.
  Trigger timer_;
  std::unique_ptr<HttpSession> http_;
  Stopwatch stopwatch_;
};

}  // namespace cordon::enforcer
