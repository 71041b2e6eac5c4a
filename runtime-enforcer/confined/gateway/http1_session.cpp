#include "runtime-enforcer/confined/gateway/http1_session.h"

#include <llvm/ADT/StringExtras.h>

namespace cordon::enforcer {
namespace {

using ReadStep = HttpReader::Step;

// Also frees the buffer's memory, so that an idle connection is small.
void Consume(std::string& buffer, std::string_view rest) {
  if (rest.size() != buffer.size()) std::string(rest).swap(buffer);
}

// Gives a head whose body has no known length the field that says so.
void MarkChunked(HttpHead& head) {
  head.Remove("content-length");
  if (!head.Lists("transfer-encoding", "chunked"))
    head.fields.emplace_back("Transfer-Encoding", "chunked");
}

void WritePart(Stream& stream, const HttpPart& part, bool chunked) {
  using Kind = HttpPart::Kind;
  if (part.kind == Kind::kHead || part.kind == Kind::kInterim)
    return stream.Queue(part.head.ToString());
  if (!chunked) return stream.Queue(part.bytes);
  if (part.kind == Kind::kEnd) {
    std::string ending = "0\r\n";
    AppendFields(ending, part.head.fields);
    return stream.Queue(ending);
  }
  if (part.bytes.empty()) return;
  stream.Queue(llvm::utohexstr(part.bytes.size(), /*LowerCase=*/true) + "\r\n");
  stream.Queue(part.bytes);
  stream.Queue("\r\n");
}

}  // namespace

// One request and its reply.
struct Http1Session::Turn {
  HttpReader request{HttpReader::Expect::kRequest};
  std::optional<HttpReader> reply;  // While one is expected from the server.
  bool request_chunked = false;     // These two are about what the gateway writes.
  bool reply_chunked = false;
  bool reply_has_head = false;
  bool redialled = false;
  bool broken = false;  // The request cannot be read to its end.
  bool upgraded = false;
  bool last = false;  // The connection closes after the reply.
  bool unanswered = false;
  std::optional<Exchange> exchange;

  void ExpectReply() {
    reply.emplace(exchange->request().method == "HEAD" ? HttpReader::Expect::kResponseToHead
                                                       : HttpReader::Expect::kResponse);
  }
};

Http1Session::Http1Session(const Route& route, Stream& client, Upstream& upstream,
                           std::function<void()> on_change)
    : HttpSession(route, client, upstream, std::move(on_change)), turn_(std::make_unique<Turn>()) {}

Http1Session::~Http1Session() = default;

// These two read a body where it is, so that only what has to wait is copied.
void Http1Session::FromClient(std::string_view bytes) {
  if (from_client_.empty() && turn_->exchange) ReadRequest(bytes);
  from_client_ += bytes;
}

void Http1Session::FromUpstream(std::string_view bytes) {
  if (from_upstream_.empty()) ReadReply(bytes);
  from_upstream_ += bytes;
}

HttpSession::Next Http1Session::Step() {
  if (turn_->exchange) turn_->exchange->Advance();
  std::string_view input = from_client_;
  ReadRequest(input);
  Consume(from_client_, input);
  // An exchange that gives the server up empties from_upstream_.
  std::string received = std::exchange(from_upstream_, {});
  const bool was_connected = forwarded_ > 0;
  input = received;
  ReadReply(input);
  Consume(received, input);
  if (!was_connected || forwarded_ > 0) from_upstream_ = std::move(received);
  const Stream& far = upstream_.stream();
  if (turn_->reply && turn_->exchange->wants_reply() && (far.ended() || far.failed()))
    OnUpstreamGone();
  upstream_.stream().Flush();
  client_.Flush();
  const Next next = Outcome();
  if (next == Next::kGoOn) Pace();
  return next;
}

void Http1Session::ReadRequest(std::string_view& input) {
  Turn& turn = *turn_;
  if (turn.upgraded) {
    if (!input.empty() && turn.exchange->wants_request())
      turn.exchange->FromClient(HttpPart::Upgraded(std::exchange(input, {})));
    return;
  }
  while (!turn.broken && !aborted_ &&
         (!turn.exchange || (!turn.exchange->request_done() && turn.exchange->wants_request()))) {
    const ReadStep step = turn.request.Next(input);
    if (step == ReadStep::kNeedMore) return;
    if (!turn.exchange) turn.exchange.emplace(route_, static_cast<Transport&>(*this));
    Exchange& exchange = *turn.exchange;
    if (step == ReadStep::kHead) {
      turn.last = !turn.request.keeps_alive();
      exchange.FromClient(HttpPart::Head(turn.request.head()));
    } else if (step == ReadStep::kBody) {
      exchange.FromClient(HttpPart::Body(turn.request.body()));
    } else if (step == ReadStep::kEnd) {
      exchange.FromClient(HttpPart::End(turn.request.trailers()));
    } else {
      turn.broken = turn.last = true;
      exchange.Reject(turn.request.head(), Refusal::kMalformed, turn.request.error());
    }
  }
}

void Http1Session::ReadReply(std::string_view& input) {
  Turn& turn = *turn_;
  while (turn.reply && turn.exchange->wants_reply()) {
    Exchange& exchange = *turn.exchange;
    const ReadStep step = turn.reply->Next(input);
    if (step == ReadStep::kNeedMore) return;
    if (step == ReadStep::kHead) {
      ReadReplyHead();
    } else if (step == ReadStep::kBody) {
      exchange.FromServer(HttpPart::Body(turn.reply->body()));
    } else if (step == ReadStep::kEnd) {
      turn.last = turn.last || !turn.reply->keeps_alive();
      HttpFields trailers = turn.reply->trailers();
      turn.reply.reset();
      exchange.FromServer(HttpPart::End(std::move(trailers)));
    } else {
      turn.last = true;
      exchange.Fail("cannot read the reply: " + turn.reply->error());
    }
    if (exchange.answered()) {
      turn.reply.reset();
      input = {};
    }
  }
  if (turn.upgraded && !input.empty() && turn.exchange->wants_reply())
    turn.exchange->FromServer(HttpPart::Upgraded(std::exchange(input, {})));
}

void Http1Session::ReadReplyHead() {
  Turn& turn = *turn_;
  Exchange& exchange = *turn.exchange;
  HttpPart part = HttpPart::Head(std::move(turn.reply->head()));
  if (part.head.status == 101) {
    if (exchange.request().Values("upgrade").empty() || !exchange.sent_whole()) {
      turn.last = true;
      return exchange.Fail("the server switched protocols unasked");
    }
    turn.upgraded = turn.last = true;
    turn.reply.reset();
  } else if (part.kind == HttpPart::Kind::kInterim) {
    turn.ExpectReply();
  } else {
    turn.reply_has_head = true;
    turn.last = turn.last || turn.reply->ends_at_close();
  }
  exchange.FromServer(std::move(part));
}

void Http1Session::OnUpstreamGone() {
  Turn& turn = *turn_;
  std::string error = upstream_.stream().error();
  const bool complete = turn.reply_has_head && turn.reply->ends_at_close() && error.empty();
  turn.reply.reset();
  turn.last = true;
  if (complete) return turn.exchange->FromServer(HttpPart::End({}));
  // It is no fault if the server only follows a client that has left a stream of events.
  if (error.empty() && !(client_.ended() && turn.exchange->reply_begun()))
    error = "the server closed the connection early";
  // A client retries by itself when a kept-alive connection closes without a reply.
  turn.unanswered = forwarded_ > 1 && !turn.reply_has_head;
  if (turn.unanswered) {
    turn.exchange->report().error = std::move(error);
  } else {
    turn.exchange->Fail(std::move(error));
  }
}

bool Http1Session::UpstreamIsStale() const {
  const Stream& far = upstream_.stream();
  return far.ended() || far.failed() || !from_upstream_.empty();
}

HttpSession::Next Http1Session::Outcome() {
  Turn& turn = *turn_;
  Stream& far = upstream_.stream();
  if (aborted_) return Next::kAbort;
  if (!turn.exchange) {
    const bool over = client_.ended() || (UpstreamIsStale() && from_client_.empty());
    return over ? Next::kClose : Next::kGoOn;
  }
  const Exchange& exchange = *turn.exchange;
  const bool client_done = client_.ended() && from_client_.empty() && exchange.wants_request();
  if (turn.upgraded && !exchange.answered()) {
    if (far.failed()) return Next::kAbort;
    const bool server_done = far.ended() && from_upstream_.empty() && exchange.wants_reply();
    if (client_done) far.EndWriting();
    if (server_done) client_.EndWriting();
    return client_done && server_done && far.flushed() ? Next::kClose : Next::kGoOn;
  }
  if (turn.unanswered || (exchange.reply_done() && turn.last)) return Next::kClose;
  if (!exchange.request_done()) {
    if (exchange.reply_done() && !exchange.answered() && UpstreamIsStale()) return Next::kClose;
    if (!client_.ended() || !exchange.wants_request()) return Next::kGoOn;
    return exchange.sent() && !exchange.reply_done() ? Next::kAbort : Next::kClose;
  }
  if (!exchange.reply_done()) {
    if (client_done && exchange.sent_whole()) far.EndWriting();
  } else if (!client_.blocked()) {
    if (exchange.sent() && !exchange.sent_whole()) ResetServer();
    Finish();
    StepAgain();
  }
  return Next::kGoOn;
}

// While a request waits, a little more is read, to see whether the client has gone.
void Http1Session::Pace() {
  const Exchange* const exchange = turn_->exchange ? &*turn_->exchange : nullptr;
  Stream& far = upstream_.stream();
  const bool live = exchange != nullptr && exchange->sent() && !exchange->answered();
  const bool sending =
      live && (turn_->upgraded || !exchange->request_done()) && exchange->wants_request();
  client_.Read(from_client_.size() < kMaxHeadBytes && !(sending && far.blocked()),
               sending ? Stream::Pace::kBulk : Stream::Pace::kSmall);
  if (exchange != nullptr && exchange->waits_for_server()) return;
  const bool receiving = live && (turn_->upgraded || turn_->reply) && exchange->wants_reply();
  far.Read(!client_.blocked() && (receiving || from_upstream_.empty()));
}

Transport::Server Http1Session::OpenServer() {
  bool ready = upstream_.Open(security());
  // The server may have closed an idle connection while the request waited.
  if (ready && UpstreamIsStale() && !std::exchange(turn_->redialled, true)) {
    upstream_.Close();
    from_upstream_.clear();
    forwarded_ = 0;
    ready = upstream_.Open(security());
  }
  return upstream_.failed() ? Server::kFailed : ready ? Server::kReady : Server::kOpening;
}

void Http1Session::ToServer(HttpPart part) {
  if (part.kind == HttpPart::Kind::kHead) {
    HttpHead& head = part.head;
    if (const Proxy* const proxy = upstream_.proxy(); proxy != nullptr && !proxy->tunnels) {
      head.target = "http://" + route_.endpoint.Host() + (head.target == "*" ? "" : head.target);
      head.Remove("proxy-authorization");
      if (!proxy->authorization.empty()) head.Set("Proxy-Authorization", proxy->authorization);
    }
    turn_->request_chunked = head.has_body && !head.ContentLength();
    if (turn_->request_chunked) {
      head.version = 11;
      MarkChunked(head);
    } else {
      head.Remove("transfer-encoding");
    }
    ++forwarded_;
    turn_->ExpectReply();
  }
  WritePart(upstream_.stream(), part,
            turn_->request_chunked && part.kind != HttpPart::Kind::kUpgraded);
}

void Http1Session::FrameReply(HttpHead& head) {
  Turn& turn = *turn_;
  const Exchange& exchange = *turn.exchange;
  if (exchange.answered()) {
    // After these, or if the client holds its body back, we cannot tell where the next request
    // starts or where it should go.
    const std::optional<Refusal> refusal = turn.exchange->report().refusal;
    turn.last = turn.last || refusal == Refusal::kMalformed || refusal == Refusal::kNameMismatch ||
                upstream_.failed() || exchange.request().version < 11 || exchange.awaits_continue();
    return head.Set("Connection", turn.last ? "close" : "keep-alive");
  }
  if (!head.has_body) {
    if (!IsBodiless(exchange.request(), head) && !head.ContentLength())
      head.Set("Content-Length", "0");
  } else if (head.ContentLength()) {
    if (head.Lists("transfer-encoding", "chunked")) head.Remove("transfer-encoding");
  } else if (!turn.reply || !turn.reply->ends_at_close()) {
    turn.reply_chunked = head.version >= 11 && exchange.request().version >= 11;
    if (turn.reply_chunked) return MarkChunked(head);
    head.Remove("content-length");
    head.Remove("transfer-encoding");
    head.Set("Connection", "close");
    turn.last = true;
  }
}

void Http1Session::ToClient(HttpPart part) {
  if (part.kind == HttpPart::Kind::kHead) FrameReply(part.head);
  WritePart(client_, part, turn_->reply_chunked);
}

void Http1Session::ResetServer() {
  upstream_.stream().Abort();
  upstream_.Close();
  from_upstream_.clear();
  forwarded_ = 0;
  turn_->reply.reset();
}

void Http1Session::Tick() {
  if (turn_->exchange) turn_->exchange->Tick();
}

std::optional<std::string> Http1Session::Recheck() {
  if (!turn_->exchange || !turn_->exchange->Recheck()) return std::nullopt;
  return turn_->exchange->report().rule;
}

void Http1Session::Finish() {
  if (turn_->exchange) turn_->exchange->Finish();
  turn_ = std::make_unique<Turn>();
}

bool Http1Session::HasUnsent() const { return turn_->exchange && turn_->exchange->has_unsent(); }

bool Http1Session::upgraded() const { return turn_->upgraded; }

}  // namespace cordon::enforcer
