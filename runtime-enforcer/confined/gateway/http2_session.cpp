#include "runtime-enforcer/confined/gateway/http2_session.h"

#include <algorithm>

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxStreamsPerRun = 4096;
// While a stream has this much unsent, the window of its source stays shut.
constexpr size_t kBacklogBytes = 64 << 10;
constexpr const char* kTooLong = "the head or the trailers exceed 64 KiB or 256 fields";
constexpr const char* kNoHttp2 =
    "the server does not speak HTTP/2, and the client speaks only that";

size_t open_streams = 0;

}  // namespace

// One stream of the client, and the server's stream for it.
class Http2Session::Call final : public Transport {
 public:
  Call(Http2Session& session, StreamId id)
      : exchange(session.route_, *this),
        session_(session),
        id_(id),
        servers_lost_before_(session.servers_lost_) {
    ++open_streams;
  }
  ~Call() override { --open_streams; }

  void Advance() {
    exchange.Advance();
    if (!failure_.empty()) exchange.Fail(std::exchange(failure_, {}));
    if (turned_away_ && !exchange.answered()) {
      exchange.report().error = "the server is closing the connection";
      exchange.Finish();
      session_.client_peer_.Reset(id_, Code::kRefused);
    }
    // The server's reset follows all that it has sent, some of which a filter may still hold.
    if (server_reset && exchange.wants_reply()) {
      if (!exchange.reply_done() && !exchange.answered())
        exchange.report().error =
            "the server reset the stream: " + Http2Peer::Describe(*server_reset);
      if (!exchange.answered()) session_.client_peer_.ResetOnceSent(id_, *server_reset);
      server_reset.reset();
      exchange.Finish();
    }
  }

  void ReleaseWindows() {
    std::optional<Http2Peer>& server = session_.server_peer_;
    if (exchange.wants_request() && (server_id == 0 || server->unsent(server_id) < kBacklogBytes))
      session_.client_peer_.Release(id_);
    if (server_id != 0 && exchange.wants_reply() && !client_blocked()) server->Release(server_id);
    // A filter may be waiting for the client.
    if (std::exchange(was_blocked_, client_blocked()) && !was_blocked_) Wake();
  }

  Server OpenServer() override {
    Upstream& upstream = session_.upstream_;
    std::optional<Http2Peer>& server = session_.server_peer_;
    // It may have found a connection that was closing. If the next one fails too, it gives up.
    if (session_.servers_lost_ > servers_lost_before_ + 1 && dialled_) {
      failure_ = session_.last_loss_;
      return Server::kOpening;
    }
    if (!std::exchange(dialled_, true)) servers_lost_before_ = session_.servers_lost_;
    if (!server && !upstream.Open(session_.security()))
      return upstream.failed() ? Server::kFailed : Server::kOpening;
    if (!session_.GreetServer()) {
      failure_ = kNoHttp2;
      return Server::kOpening;
    }
    turned_away_ = server->going_away() && !server->idle();
    // Without ALPN it may be an HTTP/1 server, which could take a body for further requests.
    const bool known = server->greeted() || session_.route_.tls;
    return known && server->has_room() ? Server::kReady : Server::kOpening;
  }

  void ToServer(HttpPart part) override {
    if (part.kind == HttpPart::Kind::kHead) {
      server_id = session_.server_peer_->Request(part.head, session_.route_.tls ? "https" : "http");
      session_.at_server_[server_id] = this;
    } else if (server_id != 0) {
      session_.server_peer_->Pass(server_id, part);
    }
  }

  void ToClient(HttpPart part) override { session_.client_peer_.Pass(id_, part); }

  void ResetServer() override {
    if (server_id != 0) session_.server_peer_->Reset(server_id, Code::kCancel);
    LeaveServer();
  }

  void LeaveServer() { session_.at_server_.erase(std::exchange(server_id, 0)); }
  void ResetClient() override { session_.client_peer_.Reset(id_, Code::kInternal); }
  bool client_blocked() const override {
    return session_.client_peer_.unsent(id_) >= kBacklogBytes;
  }
  void Wake() override { session_.StepAgain(); }

  Exchange exchange;
  StreamId server_id = 0;  // While the server's stream is open.
  bool server_ended = false;
  std::optional<Code> server_reset;

 private:
  Http2Session& session_;
  StreamId id_;
  uint64_t servers_lost_before_;
  bool dialled_ = false;
  bool turned_away_ = false;
  bool was_blocked_ = false;
  std::string failure_;
};

Http2Session::Http2Session(const Route& route, Stream& client, Upstream& upstream,
                           std::function<void()> on_change)
    : HttpSession(route, client, upstream, std::move(on_change)),
      client_peer_(
          Http2Peer::Role::kClient,
          {.on_part =
               [this](StreamId id, HttpPart part) {
                 Exchange& exchange = CallOfClient(id).exchange;
                 if (part.kind == HttpPart::Kind::kHead && open_streams > kMaxStreamsPerRun) {
                   return exchange.Reject(part.head, Refusal::kLimit,
                                          "a run can hold at most 4096 HTTP/2 streams");
                 }
                 exchange.FromClient(std::move(part));
               },
           .on_too_long =
               [this](StreamId id, const HttpHead& head) {
                 CallOfClient(id).exchange.Reject(head, Refusal::kMalformed, kTooLong);
               },
           .on_malformed =
               [this](StreamId id, const HttpHead& head) {
                 CallOfClient(id).exchange.Drop(head, "the request breaks the rules of HTTP/2");
               },
           .on_closed = [this](StreamId id, Code /*code*/) { OnClientClosed(id); },
           .write = [this](std::string_view bytes) { client_.Queue(bytes); },
           .blocked =
               [this] {
                 return client_.blocked() || (route_.tls && !client_.tls()->established());
               }}) {}

Http2Session::~Http2Session() = default;

Http2Session::Call& Http2Session::CallOfClient(StreamId id) {
  std::unique_ptr<Call>& call = calls_[id];
  if (!call) call = std::make_unique<Call>(*this, id);
  return *call;
}

void Http2Session::OnClientClosed(StreamId id) {
  if (!calls_.contains(id)) return;
  Call& call = CallOfClient(id);
  Exchange& exchange = call.exchange;
  exchange.Finish();
  // A server that has answered early still gets the rest of a whole request.
  exchange.sent_whole() && exchange.reply_done() ? call.LeaveServer() : call.ResetServer();
  calls_.erase(id);
  StepAgain();
}

void Http2Session::OnServerPart(StreamId id, HttpPart part) {
  const auto found = at_server_.find(id);
  if (found == at_server_.end()) return;
  Call& call = *found->second;
  if (part.kind == HttpPart::Kind::kHead && IsBodiless(call.exchange.request(), part.head))
    part.head.has_body = false;
  call.server_ended = part.kind == HttpPart::Kind::kEnd;
  call.exchange.FromServer(std::move(part));
}

void Http2Session::OnBadReply(StreamId id, const std::string& why) {
  if (const auto found = at_server_.find(id); found != at_server_.end())
    found->second->exchange.Fail("cannot read the reply: " + why);
}

void Http2Session::OnServerClosed(StreamId id, Code code) {
  StepAgain();  // Another request may have waited for room.
  const auto found = at_server_.find(id);
  if (found == at_server_.end()) return;
  Call& call = *found->second;
  call.LeaveServer();
  if (!call.server_ended || !call.exchange.sent_whole()) call.server_reset = code;
}

// Starts HTTP/2 on a connection that is open. False if its TLS has chosen something else.
bool Http2Session::GreetServer() {
  if (server_peer_) return true;
  Stream& far = upstream_.stream();
  if (route_.tls && (far.tls() == nullptr || !far.tls()->http2())) return false;
  server_peer_.emplace(
      Http2Peer::Role::kServer,
      Http2Peer::Callbacks{
          .on_part = [this](StreamId id, HttpPart part) { OnServerPart(id, std::move(part)); },
          .on_too_long = [this](StreamId id,
                                const HttpHead& /*head*/) { OnBadReply(id, kTooLong); },
          .on_malformed =
              [this](StreamId id, const HttpHead& /*head*/) {
                OnBadReply(id, "it breaks the rules of HTTP/2");
              },
          .on_closed = [this](StreamId id, Code code) { OnServerClosed(id, code); },
          .write = [&far](std::string_view bytes) { far.Queue(bytes); },
          .blocked = [&far] { return far.blocked(); }});
  return true;
}

void Http2Session::FromUpstream(std::string_view bytes) {
  if (GreetServer()) server_peer_->Receive(bytes);
}

void Http2Session::DropServerIfGone() {
  const Stream& far = upstream_.stream();
  if (upstream_.failed()) client_peer_.GoAway();
  if (!server_peer_) return;
  const bool gone = far.ended() || far.failed() || upstream_.failed() || server_peer_->finished();
  if (!gone && !server_peer_->going_away()) return;
  // The client then makes a new connection, as it would without the gateway.
  client_peer_.GoAway();
  if (!gone && !server_peer_->idle()) return;
  last_loss_ = !server_peer_->greeted() && !route_.tls ? kNoHttp2
               : !server_peer_->error().empty()        ? server_peer_->error()
               : !far.error().empty()                  ? far.error()
                                                       : "the server closed the connection early";
  ++servers_lost_;
  while (!at_server_.empty()) {
    Call& call = *at_server_.begin()->second;
    call.LeaveServer();
    if (!call.server_ended) call.exchange.Fail(last_loss_);
    if (call.server_ended && !call.exchange.sent_whole()) call.server_reset = Code::kNone;
  }
  server_peer_.reset();
  upstream_.Close();
  StepAgain();
}

void Http2Session::Send() {
  if (server_peer_) server_peer_->Send();
  client_peer_.Send();
}

HttpSession::Next Http2Session::Step() {
  Stream& far = upstream_.stream();
  DropServerIfGone();
  for (auto& [id, call] : calls_) call->Advance();
  Send();
  for (auto& [id, call] : calls_) call->ReleaseWindows();
  Send();
  far.Flush();
  client_.Flush();
  DropServerIfGone();
  if ((client_peer_.finished() || client_.ended()) && !HasUnsent() && far.flushed())
    return Next::kClose;
  client_.Read(!client_peer_.backlogged() && !client_peer_.finished());
  if (server_peer_) far.Read(!server_peer_->backlogged());
  return Next::kGoOn;
}

void Http2Session::Tick() {
  for (auto& [id, call] : calls_) call->exchange.Tick();
}

std::optional<std::string> Http2Session::Recheck() {
  for (auto& [id, call] : calls_) call->exchange.Recheck();
  return std::nullopt;
}

void Http2Session::Finish() {
  for (auto& [id, call] : calls_) call->exchange.Finish();
  at_server_.clear();
  calls_.clear();
}

bool Http2Session::HasUnsent() const {
  return (server_peer_ && server_peer_->has_unsent()) ||
         std::ranges::any_of(calls_, [](const auto& each) {
           const Exchange& exchange = each.second->exchange;
           return exchange.request_done() && exchange.has_unsent();
         });
}

}  // namespace cordon::enforcer
