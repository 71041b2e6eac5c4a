// HTTP/1: one request at a time. Each message is parsed and written anew, and the next request is
// not looked at before the reply has ended.
#pragma once

#include <memory>

#include "runtime-enforcer/confined/gateway/http_session.h"

namespace cordon::enforcer {

class Http1Session final : public HttpSession, private Transport {
 public:
  Http1Session(const Route& route, Stream& client, Upstream& upstream,
               std::function<void()> on_change);
  ~Http1Session() override;

  void FromClient(std::string_view bytes) override;
  void FromUpstream(std::string_view bytes) override;
  void Tick() override;
  std::optional<std::string> Recheck() override;
  void Finish() override;
  bool HasUnsent() const override;
  bool upgraded() const override;

 private:
  struct Turn;

  Next Step() override;
  void ReadRequest(std::string_view& input);
  void ReadReply(std::string_view& input);
  void ReadReplyHead();
  void OnUpstreamGone();
  Next Outcome();
  void Pace();
  bool UpstreamIsStale() const;
  void FrameReply(HttpHead& head);

  Server OpenServer() override;
  void ToServer(HttpPart part) override;
  void ToClient(HttpPart part) override;
  void ResetServer() override;
  void ResetClient() override { aborted_ = true; }
  bool client_blocked() const override { return client_.blocked(); }
  void Wake() override { StepAgain(); }

  std::string from_client_;
  std::string from_upstream_;
  uint64_t forwarded_ = 0;  // Requests sent on the current upstream connection.
  bool aborted_ = false;
  std::unique_ptr<Turn> turn_;
};

}  // namespace cordon::enforcer
