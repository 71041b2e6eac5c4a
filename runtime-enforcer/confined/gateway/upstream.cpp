#include "runtime-enforcer/confined/gateway/upstream.h"

#include <netinet/tcp.h>

#include <algorithm>
#include <cstring>

#include "runtime-enforcer/confined/gateway/budgets.h"

namespace cordon::enforcer {
namespace {

// If an address has not answered in this time, the next is tried in parallel, as in RFC 8305.
constexpr std::chrono::milliseconds kStagger{250};
constexpr std::chrono::seconds kOpenLimit{30};

bool IsConnected(int socket) {
  SocketAddress peer;
  return ::getpeername(socket, peer.get(), &peer.size) == 0;
}

}  // namespace

Upstream::Upstream(GatewayContext& context, const Endpoint& endpoint, Report& report,
                   SocketSource inside, std::function<void(std::string_view)> on_data,
                   std::function<void()> on_change)
    : context_(context),
      endpoint_(endpoint),
      report_(report),
      inside_(std::move(inside)),
      proxy_(context.proxies.For(endpoint)),
      on_data_(std::move(on_data)),
      on_change_(std::move(on_change)),
      stream_(
          [this](std::string_view bytes) {
            state_ == State::kTunnelling ? ReadTunnelReply(bytes) : on_data_(bytes);
          },
          [this] { Notify(); }),
      stagger_([this] {
        TryNext();
        Notify();
      }) {}

bool Upstream::Open(Security security) {
  if (state_ == State::kClosed && !inside_ && !PayForName(context_.rules, endpoint_, report_))
    state_ = State::kFailed;
  if (state_ == State::kClosed) {
    opening_ = true;
    Resolve(endpoint_, &Upstream::Check);
    opening_ = false;
  }
  const bool secure = security == Security::kVerifiedTls;
  if (state_ == State::kConnected && secure && stream_.tls() == nullptr) {
    stream_.StartTls(context_.tls->Connect(endpoint_, alpn_), "");
  }
  if (state_ == State::kConnected && (!secure || stream_.tls()->established())) {
    deadline_.reset();
    return true;
  }
  if (!deadline_) deadline_ = SteadyClock::now() + kOpenLimit;
  if (state_ != State::kConnected && state_ != State::kTunnelling) return false;
  stream_.Read(true);
  if (stream_.failed() || stream_.ended()) {
    Fail(stream_.error().empty() ? "the peer closed the connection during the handshake"
                                 : stream_.error());
  }
  return false;
}

void Upstream::Tick() {
  // Whoever called Open may have stopped waiting.
  if (state_ == State::kConnected && (stream_.tls() == nullptr || stream_.tls()->established()))
    deadline_.reset();
  if (deadline_ && !failed() && SteadyClock::now() > *deadline_) Fail("the connection timed out");
}

NetworkDecision Upstream::Recheck() const {
  for (const IpAddress& address : checked_) {
    const NetworkDecision decision = DecideResolved(context_.rules, endpoint_, address);
    if (decision.action == Action::kDeny) return decision;
  }
  return DecideConnect(context_.rules, endpoint_);
}

void Upstream::Close() {
  StopAttempts();
  lookup_.reset();
  stream_.Close();
  checked_.clear();
  tunnel_reply_.clear();
  deadline_.reset();
  state_ = State::kClosed;
}

void Upstream::Resolve(const Endpoint& endpoint, void (Upstream::*next)(const Resolver::Result&)) {
  if (endpoint.name.empty()) return (this->*next)({{endpoint.address}});
  if (endpoint.name == kLocalhost) return (this->*next)({{kLoopback4, kLoopback6}});
  state_ = State::kResolving;
  const auto lookup =
      std::make_shared<Resolver::Callback>([this, next](const Resolver::Result& result) {
        (this->*next)(result);
        Notify();
      });
  lookup_ = lookup;
  context_.resolver.Resolve(endpoint.name, lookup);
}

void Upstream::Check(const Resolver::Result& result) {
  if (inside_) return Connect(result);
  for (const IpAddress& address : result.addresses) {
    const NetworkDecision decision = DecideResolved(context_.rules, endpoint_, address);
    if (decision.action != Action::kDeny) {
      checked_.push_back(address);
    } else if (proxy_ != nullptr || (checked_.empty() && &address == &result.addresses.back())) {
      // A proxy chooses among the addresses itself, so with a proxy all of them must be allowed.
      report_.Take(decision);
      report_.address = address.ToString();
      return Fail("");
    }
  }
  if (proxy_ == nullptr) return Connect({checked_, result.error});
  // If only the proxy can resolve external names, trust it to resolve this one.
  report_.proxy = proxy_->endpoint.ToString();
  Resolve(proxy_->endpoint, &Upstream::Connect);
}

void Upstream::Connect(const Resolver::Result& result) {
  state_ = State::kConnecting;
  last_error_ = result.error;
  // Alternate the address families, so that an unreachable one costs only one delay.
  untried_ = result.addresses;
  for (auto at = untried_.begin(); at != untried_.end(); ++at) {
    const auto other = std::find_if(at, untried_.end(),
                                    [&](const auto& next) { return next.is_ipv6 != at->is_ipv6; });
    if (other != untried_.end()) std::rotate(at + 1, other, other + 1);
  }
  TryNext();
}

void Upstream::TryNext() {
  while (!untried_.empty()) {
    Attempt& attempt = attempts_.emplace_back(untried_.front(), [this] { OnAttemptReady(); });
    untried_.erase(untried_.begin());
    const SocketAddress to(attempt.address,
                           proxy_ != nullptr ? proxy_->endpoint.port : endpoint_.port);
    attempt.socket =
        inside_ ? inside_(to.family())
                : UniqueFd(::socket(to.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int fd = attempt.socket.get();
    if (fd >= 0 && (::connect(fd, to.get(), to.size) == 0 || errno == EINPROGRESS)) {
      if (IsConnected(fd)) return Adopt(attempt);
      attempt.trigger.Watch(fd, false, true);
      if (!untried_.empty()) stagger_.After(kStagger);
      return;
    }
    if (last_error_.empty()) last_error_ = std::strerror(errno);
    attempt.socket.Reset();
  }
  if (std::ranges::none_of(attempts_,
                           [](const Attempt& attempt) { return attempt.trigger.armed(); })) {
    Fail(proxy_ != nullptr ? "cannot reach the proxy: " + last_error_ : last_error_);
  }
}

void Upstream::OnAttemptReady() {
  for (Attempt& attempt : attempts_) {
    if (!attempt.socket) continue;
    if (IsConnected(attempt.socket.get())) {
      Adopt(attempt);
      return Notify();
    }
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(attempt.socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error == 0) continue;
    last_error_ = std::strerror(error);
    attempt.trigger.Stop();
    attempt.socket.Reset();
  }
  TryNext();
  Notify();
}

void Upstream::Adopt(Attempt& attempt) {
  const int on = 1;
  ::setsockopt(attempt.socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  attempt.trigger.Stop();
  stream_.Attach(std::move(attempt.socket));
  StopAttempts();
  state_ = State::kConnected;
  if (proxy_ == nullptr) {
    checked_ = {attempt.address};
    report_.address = attempt.address.ToString();
  } else if (proxy_->tunnels) {
    HttpHead request{"CONNECT", endpoint_.ToString()};
    request.fields.emplace_back("Host", request.target);
    if (!proxy_->authorization.empty())
      request.fields.emplace_back("Proxy-Authorization", proxy_->authorization);
    const uint64_t sent = stream_.sent;
    stream_.Write(request.ToString());
    stream_.sent = sent;  // Only the workload's bytes count.
    state_ = State::kTunnelling;
  }
}

// The attempts stay in the list, because one of them may be in its callback.
void Upstream::StopAttempts() {
  stagger_.Stop();
  untried_.clear();
  for (Attempt& attempt : attempts_) {
    attempt.trigger.Stop();
    attempt.socket.Reset();
  }
}

void Upstream::ReadTunnelReply(std::string_view bytes) {
  tunnel_reply_ += bytes;
  stream_.received -= bytes.size();
  std::string_view rest = tunnel_reply_;
  HttpReader reply(HttpReader::Expect::kResponseToHead);
  const HttpReader::Step step = reply.Next(rest);
  if (step == HttpReader::Step::kNeedMore && tunnel_reply_.size() < kMaxHeadBytes) return;
  if (step != HttpReader::Step::kHead) return Fail("cannot read the proxy's reply");
  if (reply.head().status / 100 != 2)
    return Fail("the proxy answered " + std::to_string(reply.head().status));
  state_ = State::kConnected;
  stream_.received += rest.size();
  if (!rest.empty()) on_data_(rest);
}

void Upstream::Fail(const std::string& error) {
  report_.error = error;
  Close();
  state_ = State::kFailed;
}

void Upstream::Notify() {
  if (!opening_) on_change_();
}

}  // namespace cordon::enforcer
