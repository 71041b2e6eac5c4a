// Unless an HTTP block applies, the upstream side is connected at once, because in ssh and SMTP the
// server speaks first. The client's first bytes then decide: a ClientHello or a request must name
// the host that was allowed, and anything else is relayed as it is.
#include "runtime-enforcer/confined/gateway/connection.h"

#include <algorithm>

#include "runtime-enforcer/confined/gateway/budgets.h"
#include "runtime-enforcer/confined/gateway/http1_session.h"
#include "runtime-enforcer/confined/gateway/http2_session.h"
#include "runtime-enforcer/confined/gateway/request_check.h"

namespace cordon::enforcer {
namespace {

using std::chrono::milliseconds;

// How long "GE" is held back in case it becomes "GET /".
constexpr milliseconds kMethodPatience{200};
constexpr milliseconds kFirstRequestLimit{30'000};
constexpr milliseconds kLingerLimit{5000};

}  // namespace

Connection::Connection(GatewayContext& context, UniqueFd client, Endpoint endpoint, Report report,
                       SocketSource inside, std::function<void()> on_closed)
    : context_(context),
      endpoint_(std::move(endpoint)),
      report_(std::move(report)),
      on_closed_(std::move(on_closed)),
      client_([this](std::string_view bytes) { FromClient(bytes); }, [this] { Advance(); }),
      upstream_(
          context, endpoint_, report_, std::move(inside),
          [this](std::string_view bytes) { FromUpstream(bytes); }, [this] { Advance(); }),
      timer_([this] { OnTimer(); }) {
  client_.Attach(std::move(client));
  report_.target = endpoint_.ToString();
}

void Connection::Begin(Owner owner) {
  if (phase_ != Phase::kNew) return;
  report_.owner = std::move(owner);
  if (report_.inbound) {
    phase_ = Phase::kRelay;
    return Advance();
  }
  Decide();
}

void Connection::Decide() {
  const NetworkDecision decision = DecideConnect(context_.rules, endpoint_);
  report_.Take(decision);
  question_.reset();
  if (decision.action == Action::kDeny) return Abort();
  if (decision.action == Action::kAllow) return Admit();
  phase_ = Phase::kAsking;
  question_ = context_.monitor.Ask(report_, [this](bool allow) {
    approved_ = allow;
    allow ? Admit() : Refuse(Refusal::kApproval);
  });
}

bool Connection::CarriesOnlyHttp() const {
  const Proxy* const proxy = upstream_.proxy();
  return FindHttpBlock(context_.rules, endpoint_) != nullptr ||
         (proxy != nullptr && !proxy->tunnels);
}

void Connection::Admit() {
  only_http_ = CarriesOnlyHttp();
  // An address, or a service of this host, has no name that a client could contradict.
  const bool named = !endpoint_.name.empty() && endpoint_.name != kLocalhost;
  phase_ =
      only_http_ || named || context_.secrets.AnyFor(endpoint_) ? Phase::kOpening : Phase::kRelay;
  if (only_http_) timer_.After(kFirstRequestLimit);
  Advance();
}

void Connection::FromClient(std::string_view bytes) {
  if (phase_ == Phase::kRelay) return SendRaw(bytes);
  if (phase_ == Phase::kHttp) return http_->FromClient(bytes);
  if (phase_ != Phase::kOpening) return;
  opening_ += bytes;
  Examine();
}

void Connection::FromUpstream(std::string_view bytes) {
  if (phase_ == Phase::kProbing) return void(greeting_ += bytes);
  phase_ == Phase::kHttp ? http_->FromUpstream(bytes) : client_.Write(bytes);
}

void Connection::Examine() {
  using Kind = Opening::Kind;
  const Opening opening = ReadOpening(opening_);
  if (opening.kind == Kind::kTls) return OnTls(opening);
  if (opening.kind == Kind::kHttp) return StartHttp(Alpn::kHttp1);
  if (opening.kind == Kind::kMalformed) {
    return Refuse(Refusal::kMalformed, "it starts as TLS or HTTP, and then cannot be read");
  }
  if (opening.kind == Kind::kUnfinished || opening.kind == Kind::kLikely) {
    if (only_http_) return;
    return opening.kind == Kind::kLikely ? timer_.After(kMethodPatience) : timer_.Stop();
  }
  if (only_http_) {
    // Three bytes tell whether it is a TLS record.
    if (opening.kind != Kind::kOther && opening_.size() < 3) return;
    const Proxy* const proxy = upstream_.proxy();
    if (opening.http2 && (proxy == nullptr || proxy->tunnels)) return StartHttp(Alpn::kHttp2);
    if (FindHttpBlock(context_.rules, endpoint_) != nullptr && !opening.http2)
      return Refuse(Refusal::kNotHttp);
    return Refuse(Refusal::kMalformed, "HTTP_PROXY carries only HTTP");
  }
  Release();
  if (opening.kind == Kind::kOther) StartRelay();
}

void Connection::OnTls(const Opening& hello) {
  if (hello.server_name && !NamesEndpoint(*hello.server_name, endpoint_)) {
    return Refuse(Refusal::kNameMismatch, "TLS names the server " + *hello.server_name);
  }
  if (!only_http_ && !context_.secrets.AnyFor(endpoint_)) {
    Release();
    return StartRelay();
  }
  const Proxy* const proxy = upstream_.proxy();
  if (proxy != nullptr && !proxy->tunnels)
    return Refuse(Refusal::kMalformed, "HTTP_PROXY carries only HTTP");
  if (!context_.tls) return Refuse(Refusal::kNoAuthority);
  if (!hello.http2) return AcceptTls(Alpn::kHttp1);
  if (!hello.http1) return AcceptTls(Alpn::kHttp2);
  // The client gets the version that it would get from the server itself. But if every request
  // needs an approval, the server must hear nothing before one is given.
  if (!AllowsSomeRequest()) return AcceptTls(Alpn::kHttp1);
  timer_.Stop();
  upstream_.stream().ShortcutTo(nullptr);
  upstream_.Offer(Alpn::kBoth);
  phase_ = Phase::kProbing;
}

bool Connection::AllowsSomeRequest() const {
  const auto allows = [](const auto& line) { return line.action == Action::kAllow; };
  bool has_block = false;
  for (const HostRule& rule : context_.rules.hosts) {
    if (!rule.http || !Matches(rule.pattern, rule.action, endpoint_)) continue;
    if (std::ranges::any_of(*rule.http, allows) || std::ranges::any_of(rule.operations, allows))
      return true;
    has_block = true;
  }
  return !has_block;
}

// If the server cannot be reached, the first request is told why.
void Connection::Probe() {
  client_.Read(false);
  const bool ready = upstream_.Open(Upstream::Security::kVerifiedTls);
  if (!ready && !upstream_.failed()) return;
  AcceptTls(ready && upstream_.stream().tls()->http2() ? Alpn::kHttp2 : Alpn::kHttp1);
  if (phase_ == Phase::kHttp && !greeting_.empty())
    http_->FromUpstream(std::exchange(greeting_, {}));
}

void Connection::AcceptTls(Alpn alpn) {
  client_.StartTls(context_.tls->Accept(endpoint_, alpn), std::exchange(opening_, {}));
  StartHttp(alpn);
}

void Connection::StartHttp(Alpn version) {
  if (released_ > 0)
    return Refuse(Refusal::kMalformed,
                  "its first bytes came too slowly to be told from another protocol");
  timer_.Stop();
  phase_ = Phase::kHttp;
  upstream_.stream().ShortcutTo(nullptr);
  const Route route{context_, endpoint_, report_, client_.tls() != nullptr};
  const auto advance = [this] { Advance(); };
  // With both on offer, a server that lacks HTTP/2 says so plainly, and not by an alert.
  upstream_.Offer(version == Alpn::kHttp2 ? Alpn::kBoth : Alpn::kHttp1);
  if (version == Alpn::kHttp2) {
    http_ = std::make_unique<Http2Session>(route, client_, upstream_, advance);
  } else {
    http_ = std::make_unique<Http1Session>(route, client_, upstream_, advance);
  }
  http_->FromClient(std::exchange(opening_, {}));
}

void Connection::StartRelay() {
  if (phase_ == Phase::kClosed) return;
  timer_.Stop();
  std::string().swap(opening_);
  phase_ = Phase::kRelay;
}

void Connection::Release() {
  SendRaw(std::string_view(opening_).substr(std::exchange(released_, opening_.size())));
}

void Connection::SendRaw(std::string_view bytes) {
  if (!report_.inbound && !PayForBytes(context_.rules, endpoint_, bytes.size(), report_))
    return Abort();
  upstream_.stream().Write(bytes);
}

void Connection::OnTimer() {
  if (phase_ == Phase::kClosing) {
    // A slow reader gets as long as it needs.
    return client_.flushed() ? Close() : timer_.After(kLingerLimit);
  }
  if (only_http_) {
    report_.error = "no request came";
    return Close();
  }
  Release();
  Advance();
}

void Connection::Advance() {
  if (phase_ < Phase::kOpening || phase_ == Phase::kClosed) return;
  if (client_.failed()) {
    if (client_.tls() != nullptr && !client_.tls()->established())
      report_.error = "with the workload, " + client_.error();
    return Abort();
  }
  if (phase_ == Phase::kProbing) Probe();
  if (phase_ == Phase::kProbing || phase_ == Phase::kClosed) return;
  if (phase_ == Phase::kHttp) {
    const HttpSession::Next next = http_->Advance();
    if (next == HttpSession::Next::kAbort) return Abort();
    if (next == HttpSession::Next::kClose) {
      if (std::string fault = http_->ClientFault(); !fault.empty()) {
        report_.refusal = Refusal::kMalformed;
        report_.error = std::move(fault);
      }
      client_.EndWriting();
      http_->Finish();
      upstream_.Close();
      timer_.After(kLingerLimit);
      phase_ = Phase::kClosing;
    }
  }
  if (phase_ == Phase::kClosing || (phase_ == Phase::kOpening && only_http_)) {
    client_.ended() && client_.flushed() ? Close() : client_.Read(true, Stream::Pace::kSmall);
  } else if (phase_ != Phase::kHttp) {
    Relay();
  }
}

void Connection::Relay() {
  Stream& far = upstream_.stream();
  if (!upstream_.Open(Upstream::Security::kPlain)) {
    if (upstream_.failed()) Abort();
    return;
  }
  if (far.failed()) {
    report_.error = far.error();
    return Abort();
  }
  if (phase_ == Phase::kOpening && client_.ended()) {
    Release();
    StartRelay();
    if (phase_ == Phase::kClosed) return;
  }
  if (client_.ended() && far.ended() && client_.flushed() && far.flushed()) return Close();
  // Bytes that take the shortcut could not be charged.
  const bool free = report_.inbound || !HasUploadBudget(context_.rules, endpoint_);
  client_.ShortcutTo(phase_ == Phase::kRelay && free ? &far : nullptr);
  far.ShortcutTo(&client_);
  if (client_.ended()) far.EndWriting();
  if (far.ended()) client_.EndWriting();
  client_.Read(!far.blocked(),
               phase_ == Phase::kRelay ? Stream::Pace::kBulk : Stream::Pace::kSmall);
  far.Read(!client_.blocked());
}

void Connection::Tick() {
  if (phase_ < Phase::kOpening || phase_ == Phase::kClosed) return;
  if (!report_.refusal)
    stopwatch_.ReportIfLasting(report_, report_.inbound ? client_.sent : upstream_.stream().sent,
                               context_.monitor);
  if (http_) http_->Tick();
  upstream_.Tick();
  Advance();
}

void Connection::Recheck(Refusal change, const std::string& why) {
  if (report_.inbound || phase_ == Phase::kNew || phase_ >= Phase::kClosing) return;
  const NetworkDecision decision = upstream_.Recheck();
  if (phase_ == Phase::kAsking) {
    if (decision.action != Action::kAsk) Decide();
    return;
  }
  std::optional<std::string> rule;
  const HostRule* const block = FindHttpBlock(context_.rules, endpoint_);
  if (decision.action == Action::kDeny || (decision.action == Action::kAsk && !approved_)) {
    rule = decision.origin().ToString();
  } else if (block != nullptr && !only_http_ && phase_ != Phase::kProbing &&
             (!http_ || http_->upgraded())) {
    rule = block->origin.ToString();  // This connection's requests cannot be inspected.
  }
  if (http_) {
    const std::optional<std::string> request_rule = http_->Recheck();
    if (!rule) rule = request_rule;
  }
  if (!rule) return Advance();
  report_.rule = *rule;
  decision.lapse != nullptr ? Refuse(Refusal::kLapsed, decision.lapse->file) : Refuse(change, why);
}

bool Connection::IsDrained() {
  if (phase_ == Phase::kAsking || phase_ == Phase::kProbing || phase_ >= Phase::kClosing)
    return true;
  Stream& far = upstream_.stream();
  if (report_.inbound) return far.ended() && client_.flushed();
  return client_.ended() && far.flushed() && !(http_ && http_->HasUnsent());
}

void Connection::Refuse(Refusal refusal, const std::string& why) {
  report_.refusal = refusal;
  report_.error = why;
  if (const HostRule* const block = FindHttpBlock(context_.rules, endpoint_);
      block != nullptr && (refusal == Refusal::kNotHttp || refusal == Refusal::kNoAuthority)) {
    report_.rule = block->origin.ToString();
  }
  Abort();
}

void Connection::Abort() {
  Conclude();
  client_.Abort();
  upstream_.stream().Abort();
  upstream_.Close();
}

void Connection::Close() {
  Conclude();
  client_.Close();
  upstream_.Close();
}

void Connection::Conclude() {
  if (phase_ == Phase::kClosed) return;
  bool unanswered = phase_ == Phase::kAsking;
  if (phase_ == Phase::kNew && !report_.inbound) {
    const NetworkDecision decision = DecideConnect(context_.rules, endpoint_);
    report_.Take(decision);
    unanswered = decision.action == Action::kAsk;
  }
  if (unanswered && !report_.refusal) report_.refusal = Refusal::kApproval;
  phase_ = Phase::kClosed;
  question_.reset();
  timer_.Stop();
  if (http_) http_->Finish();
  report_.bytes_out = upstream_.stream().sent;
  report_.bytes_in = upstream_.stream().received;
  if (report_.inbound) std::swap(report_.bytes_out, report_.bytes_in);
  report_.duration_ms = stopwatch_.Elapsed().count();
  context_.monitor.Tell(report_);
  on_closed_();
}

}  // namespace cordon::enforcer
