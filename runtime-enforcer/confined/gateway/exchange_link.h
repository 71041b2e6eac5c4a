// Connects one filter to its exchange and its neighbours. Only exchange.cpp includes this.
#pragma once

#include "runtime-enforcer/confined/gateway/exchange.h"

namespace cordon::enforcer {

class Exchange::Link final : public FilterLink {
 public:
  Link(Exchange& exchange, size_t place) : exchange_(exchange), place_(place) {}

  void RequestHead(HttpHead head) override { Forward(HttpPart::Head(std::move(head))); }
  void RequestBody(std::string_view piece) override { Forward(HttpPart::Body(piece)); }
  void RequestEnd(HttpFields trailers) override { Forward(HttpPart::End(std::move(trailers))); }
  void InterimReply(HttpHead head) override { Return(HttpPart::Head(std::move(head))); }
  void ReplyHead(HttpHead head) override { Return(HttpPart::Head(std::move(head))); }
  void ReplyBody(std::string_view piece) override { Return(HttpPart::Body(piece)); }
  void ReplyEnd(HttpFields trailers) override { Return(HttpPart::End(std::move(trailers))); }
  void UpgradedFromClient(std::string_view bytes) override { Forward(HttpPart::Upgraded(bytes)); }
  void UpgradedFromServer(std::string_view bytes) override { Return(HttpPart::Upgraded(bytes)); }

  GatewayContext& context() override { return exchange_.route_.context; }
  const Endpoint& endpoint() const override { return exchange_.route_.endpoint; }
  Report& report() override { return exchange_.report_; }

  void PauseRequest() override { requests.paused = true; }
  void ResumeRequest() override {
    requests.paused = false;
    exchange_.transport_.Wake();
  }

  void Ask(Report asked, std::function<void(bool)> then) override {
    if (exchange_.over_) return;
    PauseRequest();
    asking_rule = asked.rule;
    question = context().monitor.Ask(std::move(asked), [this, then = std::move(then)](bool allow) {
      question.reset();
      ResumeRequest();
      then(allow);
    });
  }

  bool client_blocked() const override { return exchange_.transport_.client_blocked(); }
  void AwaitClient(std::function<void()> then) override {
    replies.paused = true;
    on_client_ready_ = std::move(then);
    exchange_.transport_.Wake();
  }

  void Refuse() override { exchange_.Refuse(); }
  void Answer(HttpHead head, std::string body, When when) override {
    exchange_.Answer(std::move(head), std::move(body), when);
  }
  void Abort() override { exchange_.Abort(); }

  void Advance() {
    requests.Drain();
    if (on_client_ready_ && !exchange_.over_ && !client_blocked()) {
      replies.paused = false;
      std::exchange(on_client_ready_, nullptr)();
    }
    replies.Drain();
  }

  PartQueue requests{[this](HttpPart part) { GiveRequest(std::move(part)); }};
  PartQueue replies{[this](HttpPart part) { GiveReply(std::move(part)); }};
  MonitorLink::Ticket question;
  std::string asking_rule;

 private:
  using Kind = HttpPart::Kind;

  void Forward(HttpPart part) { exchange_.PassRequest(place_ + 1, std::move(part)); }
  void Return(HttpPart part) { exchange_.PassReply(place_, std::move(part)); }

  void GiveRequest(HttpPart part) const {
    if (exchange_.over_) return;
    if (part.kind == Kind::kHead) return filter->RequestHead(std::move(part.head));
    if (part.kind == Kind::kEnd) return filter->RequestEnd(std::move(part.head.fields));
    if (part.kind == Kind::kBody) return filter->RequestBody(part.bytes);
    filter->UpgradedFromClient(part.bytes);
  }

  void GiveReply(HttpPart part) const {
    if (exchange_.over_) return;
    if (part.kind == Kind::kInterim) return filter->InterimReply(std::move(part.head));
    if (part.kind == Kind::kHead) return filter->ReplyHead(std::move(part.head));
    if (part.kind == Kind::kEnd) return filter->ReplyEnd(std::move(part.head.fields));
    if (part.kind == Kind::kBody) return filter->ReplyBody(part.bytes);
    filter->UpgradedFromServer(part.bytes);
  }

  Exchange& exchange_;
  size_t place_;
  std::function<void()> on_client_ready_;

 public:
  std::unique_ptr<HttpFilter> filter;  // Last, so that it is destroyed while its link is whole.
};

}  // namespace cordon::enforcer
