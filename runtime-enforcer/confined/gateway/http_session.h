// The HTTP of one connection, between its two streams. Each request is an Exchange.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/exchange.h"
#include "runtime-enforcer/confined/gateway/upstream.h"

namespace cordon::enforcer {

class HttpSession {
 public:
  enum class Next { kGoOn, kClose, kAbort };

  HttpSession(const Route& route, Stream& client, Upstream& upstream,
              std::function<void()> on_change)
      : route_(route), client_(client), upstream_(upstream), alarm_(std::move(on_change)) {}
  virtual ~HttpSession() = default;

  // Advance must follow each of these.
  virtual void FromClient(std::string_view bytes) = 0;
  virtual void FromUpstream(std::string_view bytes) = 0;

  // Makes as much progress as it can without blocking.
  Next Advance() {
    Next next = Next::kGoOn;
    do {
      woken_ = false;
      advancing_ = true;
      next = Step();
    } while (next == Next::kGoOn && woken_);
    advancing_ = false;
    alarm_.Stop();
    return next;
  }

  virtual void Tick() = 0;

  // After a reload: the rule that ends the whole connection, if one does.
  virtual std::optional<std::string> Recheck() = 0;

  // Reports the requests in progress.
  virtual void Finish() = 0;

  virtual bool HasUnsent() const = 0;

  // After an upgrade, the connection's bytes are no longer requests.
  virtual bool upgraded() const { return false; }

  // What the client has done that ends the connection, if anything.
  virtual std::string ClientFault() const { return ""; }

 protected:
  virtual Next Step() = 0;

  // Makes sure of another Step.
  void StepAgain() {
    woken_ = true;
    if (!advancing_ && !alarm_.armed()) alarm_.After({});
  }

  Upstream::Security security() const {
    return route_.tls ? Upstream::Security::kVerifiedTls : Upstream::Security::kPlain;
  }

  const Route route_;
  Stream& client_;
  Upstream& upstream_;

 private:
  Trigger alarm_;
  bool advancing_ = false;
  bool woken_ = false;
};

}  // namespace cordon::enforcer
