// Judges one request to an MCP server over HTTP, and hides tools in its reply.
//
// In the streamable transport, a POST is answered in its own reply. In the older one, it is
// answered on the event stream of an earlier GET, so a refusal must go there too.
#pragma once

#include <memory>
#include <optional>

#include "runtime-enforcer/confined/gateway/inspect/judging_filter.h"
#include "runtime-enforcer/confined/gateway/secrets/decompressor.h"
#include "runtime-enforcer/confined/inspect/event_stream.h"

namespace cordon::enforcer {

class McpFilter final : public JudgingFilter {
 public:
  using JudgingFilter::JudgingFilter;
  ~McpFilter() override { ForgetStream(); }

  void ReplyHead(HttpHead reply) override;
  void ReplyBody(std::string_view piece) override;
  void ReplyEnd(HttpFields trailers) override;
  void Recheck() override;

 private:
  void OnHead() override;
  void OnBody(std::string_view piece) override;
  void OnEnd() override;
  void SendRefusal() override;

  bool IsAlsoPlain();
  std::string HeaderFault();
  std::string SessionKey(std::string_view id) const;
  std::string StreamKey(std::string_view url) const;
  void ForgetStream();
  std::string EditEvent(std::string_view type, const std::string& data);
  std::string Hidden(std::string_view text) const;
  void Decompress();
  bool TakeReply(std::string_view piece);
  void FailReply(std::string why);

  std::string path_;
  McpRequest request_;
  bool plain_ = false;  // It is not MCP's, and passes by an HTTP line.

  bool edits_reply_ = false;
  std::optional<EventStream> events_;
  std::string reply_;  // One that is not an event stream.
  std::unique_ptr<Decompressor> decompressor_;
  std::string compressed_;
  std::string stream_key_;
  std::string tools_path_;  // Where the tools that the reply lists are called.
};

}  // namespace cordon::enforcer
