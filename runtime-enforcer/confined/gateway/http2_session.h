// HTTP/2 on both sides: each stream of the client is an exchange, and gets a stream to the server
// if it is allowed. No frame is forwarded. The gateway answers pings and settings itself.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "runtime-enforcer/confined/gateway/http2_peer.h"
#include "runtime-enforcer/confined/gateway/http_session.h"

namespace cordon::enforcer {

class Http2Session final : public HttpSession {
 public:
  Http2Session(const Route& route, Stream& client, Upstream& upstream,
               std::function<void()> on_change);
  ~Http2Session() override;

  void FromClient(std::string_view bytes) override { client_peer_.Receive(bytes); }
  void FromUpstream(std::string_view bytes) override;
  void Tick() override;
  std::optional<std::string> Recheck() override;
  void Finish() override;
  bool HasUnsent() const override;
  std::string ClientFault() const override { return client_peer_.error(); }

 private:
  class Call;
  using StreamId = Http2Peer::StreamId;
  using Code = Http2Peer::Code;

  Next Step() override;
  Call& CallOfClient(StreamId id);
  void OnClientClosed(StreamId id);
  void OnServerPart(StreamId id, HttpPart part);
  void OnServerClosed(StreamId id, Code code);
  void OnBadReply(StreamId id, const std::string& why);
  void Send();
  bool GreetServer();
  void DropServerIfGone();

  Http2Peer client_peer_;
  std::optional<Http2Peer> server_peer_;
  uint64_t servers_lost_ = 0;
  std::string last_loss_;
  std::map<StreamId, std::unique_ptr<Call>> calls_;  // By the client's stream.
  std::map<StreamId, Call*> at_server_;              // By the server's stream.
};

}  // namespace cordon::enforcer
