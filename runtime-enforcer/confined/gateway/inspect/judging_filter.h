// Holds a request back while a subclass reads what it asks for. Then decides that, puts it to an
// approver if need be, and either sends the request on or refuses it. The server sees nothing of a
// request that is refused.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/confined/gateway/http_filter.h"
#include "runtime-enforcer/confined/gateway/inspect/inspect_state.h"
#include "runtime-enforcer/confined/inspect/ruling.h"

namespace cordon::enforcer {

// Whether the message has this one Content-Type, and names no character set but UTF-8.
bool HasMediaType(const HttpHead& head, std::string_view type);

// "" for none, and a name that no decompressor has if there are several.
std::string ContentCoding(const HttpHead& head);

class JudgingFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;
  ~JudgingFilter() override { state_.held_bytes -= held_bytes_; }

  void RequestHead(HttpHead head) final;
  void RequestBody(std::string_view piece) final;
  void RequestEnd(HttpFields trailers) final;
  void Recheck() override;

 protected:
  // These are called until the subclass calls Judge or Reject. It must have done so by the end.
  virtual void OnHead() = 0;
  virtual void OnBody(std::string_view piece) = 0;  // The piece is in body() already.
  virtual void OnEnd() = 0;

  virtual NetworkDecision Decide(const Operation& operation) const;
  virtual void OnApproved() {}

  void Judge(std::vector<Deed> deeds);
  void Reject(Refusal refusal, std::string why);

  // Replaces a whole body with its decoded form, so that the server reads just what was judged.
  // Rejects the request if that fails.
  bool DecodeBody(size_t max_bytes);

  // Sets this exchange's share of the memory for held messages. False if there is too little.
  bool Hold(size_t bytes);

  HttpHead& head() { return head_; }
  const std::string& body() const { return body_; }
  InspectState& state() const { return state_; }
  const std::vector<Deed>& deeds() const { return deeds_; }

 private:
  enum class Stage { kReading, kAsking, kSent, kRefused };

  static InspectState& StateOf(FilterLink& link);

  void Rule();
  void Adopt(const Report& report);
  void Send(const Ruling& ruling);

  InspectState& state_ = StateOf(link());
  Stage stage_ = Stage::kReading;
  HttpHead head_;
  std::string body_;
  bool ended_ = false;
  size_t held_bytes_ = 0;
  std::vector<Deed> deeds_;
  std::vector<Report> approved_;
};

}  // namespace cordon::enforcer
