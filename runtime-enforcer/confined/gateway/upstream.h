// The upstream side of one connection: resolves the name, checks each address against the policy,
// and connects to an address that passed, directly or through the host's proxy.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/http_message.h"
#include "runtime-enforcer/confined/gateway/stream.h"

namespace cordon::enforcer {

// Makes a TCP socket of this family inside the sandbox.
using SocketSource = std::function<UniqueFd(int family)>;

class Upstream {
 public:
  enum class Security { kPlain, kVerifiedTls };

  // It writes the address, the proxy and any refusal or error into `report`. With `inside`, it
  // connects to the sandbox's own loopback.
  Upstream(GatewayContext& context, const Endpoint& endpoint, Report& report, SocketSource inside,
           std::function<void(std::string_view)> on_data, std::function<void()> on_change);

  // Starts whatever is still needed, and says whether the stream is ready. It does not call back.
  bool Open(Security security);
  void Offer(Alpn alpn) { alpn_ = alpn; }  // In the handshakes from now on.
  bool failed() const { return state_ == State::kFailed; }

  // Gives up on what has taken too long.
  void Tick();

  // Whether the rules still allow each address that it uses or may yet try.
  NetworkDecision Recheck() const;

  void Close();  // The connection can be opened again later.

  Stream& stream() { return stream_; }
  const Proxy* proxy() const { return proxy_; }

 private:
  enum class State { kClosed, kResolving, kConnecting, kTunnelling, kConnected, kFailed };

  struct Attempt {
    Attempt(const IpAddress& to, std::function<void()> on_ready)
        : address(to), trigger(std::move(on_ready)) {}

    IpAddress address;
    UniqueFd socket;
    Trigger trigger;
  };

  void Resolve(const Endpoint& endpoint, void (Upstream::*next)(const Resolver::Result&));
  void Check(const Resolver::Result& result);
  void Connect(const Resolver::Result& result);
  void TryNext();
  void OnAttemptReady();
  void Adopt(Attempt& attempt);
  void StopAttempts();
  void ReadTunnelReply(std::string_view bytes);
  void Fail(const std::string& error);
  void Notify();

  GatewayContext& context_;
  const Endpoint& endpoint_;
  Report& report_;
  SocketSource inside_;
  const Proxy* proxy_;
  std::function<void(std::string_view)> on_data_;
  std::function<void()> on_change_;
  Stream stream_;
  State state_ = State::kClosed;
  Alpn alpn_ = Alpn::kHttp1;
  bool opening_ = false;  // True during a call of Open.
  std::optional<SteadyClock::time_point> deadline_;
  std::shared_ptr<Resolver::Callback> lookup_;
  std::vector<IpAddress> checked_;  // The endpoint's addresses that may still be used.
  std::vector<IpAddress> untried_;
  std::list<Attempt> attempts_;
  Trigger stagger_;
  std::string last_error_;
  std::string tunnel_reply_;
};

}  // namespace cordon::enforcer
