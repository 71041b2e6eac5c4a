#include "runtime-enforcer/confined/gateway/http_session.h"

#include "compiler/policy/network_path.h"
#include "runtime-enforcer/confined/gateway/request_check.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using ReadStep = HttpReader::Step;

// Also frees the buffer's memory, so that an idle connection is small.
void Consume(std::string& buffer, std::string_view rest) {
  if (rest.size() != buffer.size()) std::string(rest).swap(buffer);
}

void AppendPiece(std::string& out, const HttpReader& reader, std::string_view bytes) {
  reader.chunked() ? AppendChunk(out, bytes) : void(out += bytes);
}

std::string Ending(const HttpReader& reader) {
  if (!reader.chunked()) return "";
  std::string out = "0\r\n";
  AppendFields(out, reader.trailers());
  return out;
}

}  // namespace

struct HttpSession::Exchange {
  enum class Stage { kHead, kAsking, kDecided, kForwarded, kAnswered };

  Stage stage = Stage::kHead;
  HttpReader request{HttpReader::Expect::kRequest};
  bool request_done = false;
  std::optional<HttpReader> response;
  bool response_begun = false;  // Its final head has gone to the client.
  bool response_done = false;
  bool approved = false;
  bool redialled = false;
  MonitorLink::Ticket question;
  Mask mask;
  Report report{Report::Kind::kHttp};
  Stopwatch stopwatch;

  void ExpectResponse() {
    response.emplace(request.head().method == "HEAD" ? HttpReader::Expect::kResponseToHead
                                                     : HttpReader::Expect::kResponse);
  }
};

HttpSession::HttpSession(GatewayContext& context, const Endpoint& endpoint,
                         const Report& connection, Stream& client, Upstream& upstream,
                         std::function<void()> on_change)
    : context_(context),
      endpoint_(endpoint),
      connection_(connection),
      client_(client),
      upstream_(upstream),
      on_change_(std::move(on_change)),
      exchange_(std::make_unique<Exchange>()) {}

HttpSession::~HttpSession() = default;

HttpSession::Next HttpSession::Advance() {
  using Stage = Exchange::Stage;
  while (true) {
    if (const Next next = Step(); next != Next::kGoOn) return next;
    const Exchange& exchange = *exchange_;
    if (!exchange.response_done) break;
    if (!exchange.request.keeps_alive()) return Next::kClose;
    if (!exchange.request_done || client_.blocked()) break;
    Finish();
  }
  // While a request waits, a little more is read, to see whether the client has gone.
  const Stage stage = exchange_->stage;
  const bool sending = stage == Stage::kForwarded && !exchange_->request_done;
  client_.Read(from_client_.size() < kMaxHeadBytes && !(sending && upstream_.stream().blocked()),
               sending ? Stream::Pace::kBulk : Stream::Pace::kSmall);
  if (stage != Stage::kDecided) {
    const bool receiving = stage == Stage::kForwarded && !exchange_->response_done;
    upstream_.stream().Read(!client_.blocked() && (receiving || from_upstream_.empty()));
  }
  return Next::kGoOn;
}

HttpSession::Next HttpSession::Step() {
  using Stage = Exchange::Stage;
  Exchange& exchange = *exchange_;
  Next next = Next::kGoOn;
  const auto at = [&](Stage stage) { return next == Next::kGoOn && exchange.stage == stage; };
  if (at(Stage::kHead)) next = ReadRequestHead();
  if (at(Stage::kDecided)) next = exchange.report.refusal ? Refuse() : Forward();
  if (at(Stage::kForwarded) || at(Stage::kAnswered)) next = ReadRequestBody();
  if (at(Stage::kForwarded)) next = ReadResponse();
  return next;
}

HttpSession::Next HttpSession::ReadRequestHead() {
  Exchange& exchange = *exchange_;
  std::string_view input = from_client_;
  const ReadStep step = exchange.request.Next(input);
  Consume(from_client_, input);
  if (step == ReadStep::kNeedMore) {
    const Stream& far = upstream_.stream();
    const bool far_gone = far.ended() || far.failed() || !from_upstream_.empty();
    return client_.ended() || (far_gone && from_client_.empty()) ? Next::kClose : Next::kGoOn;
  }

  HttpHead& head = exchange.request.head();
  Report& report = exchange.report;
  report = {.kind = Report::Kind::kHttp,
            .target = connection_.target,
            .rule = connection_.rule,
            .owner = connection_.owner,
            .method = head.method,
            .connection = connection_.connection,
            .tls = client_.tls() != nullptr};
  exchange.stopwatch = {};
  exchange.stage = Exchange::Stage::kDecided;
  const std::optional<RequestFault> fault =
      step == ReadStep::kError
          ? RequestFault{Refusal::kMalformed, exchange.request.error()}
          : CheckRequest(head, endpoint_, FindHttpBlock(context_.rules, endpoint_) != nullptr);
  // A whole URL that was refused could hold a password.
  if (!fault || head.target.starts_with('/'))
    report.path = head.target.substr(0, head.target.find_first_of("?#"));
  if (!fault) {
    Decide();
    return Next::kGoOn;
  }
  report.refusal = fault->refusal;
  report.error = fault->why;
  Refuse();
  return Next::kClose;
}

void HttpSession::Decide() {
  Exchange& exchange = *exchange_;
  HttpHead& head = exchange.request.head();
  const NetworkDecision decision =
      DecideRequest(context_.rules, endpoint_, head.method, head.target);
  exchange.report.Take(decision);
  exchange.stage = Exchange::Stage::kDecided;
  exchange.question.reset();
  if (FindHttpBlock(context_.rules, endpoint_) != nullptr) {
    const size_t query = std::min(head.target.find('?'), head.target.size());
    if (const std::optional<std::string> path =
            NormalizeRequestPath(head.target.substr(0, query))) {
      head.target.replace(0, query, *path);
      exchange.report.path = *path;
    }
  }
  // Only an `ask` on an HTTP line is asked here. One on the host was answered when the connection
  // was made.
  if (decision.action != Action::kAsk || decision.line == nullptr || exchange.approved) return;
  if (exchange.report.path.size() > kMaxReportedBytes) {
    exchange.report.refusal = Refusal::kLimit;
    exchange.report.error = "the path is too long to show to an approver";
    return;
  }
  exchange.stage = Exchange::Stage::kAsking;
  exchange.question = context_.monitor.Ask(exchange.report, [this](bool allow) {
    exchange_->approved = allow;
    if (!allow) exchange_->report.refusal = Refusal::kApproval;
    exchange_->stage = Exchange::Stage::kDecided;
    on_change_();
  });
}

HttpSession::Next HttpSession::Forward() {
  using Security = Upstream::Security;
  Exchange& exchange = *exchange_;
  Report& report = exchange.report;
  const Security security = report.tls ? Security::kVerifiedTls : Security::kPlain;
  bool ready = upstream_.Open(security);
  // The server may have closed an idle connection while the request waited.
  const Stream& far = upstream_.stream();
  if (ready && (far.ended() || far.failed() || !from_upstream_.empty()) &&
      !std::exchange(exchange.redialled, true)) {
    upstream_.Close();
    from_upstream_.clear();
    forwarded_ = 0;
    ready = upstream_.Open(security);
  }
  if (upstream_.failed()) {
    report.refusal = connection_.refusal;
    report.address = connection_.address;
    report.error = connection_.error;
    if (report.refusal) report.rule = connection_.rule;
    report.refusal ? Refuse() : Answer(502, "cannot reach " + report.target + ": " + report.error);
    return Next::kClose;
  }
  if (!ready) return Next::kGoOn;

  HttpHead head = exchange.request.head();
  if (security == Security::kVerifiedTls)
    report.secrets = context_.secrets.Insert(endpoint_, head, exchange.mask);
  if (const Proxy* const proxy = upstream_.proxy(); proxy != nullptr && !proxy->tunnels) {
    head.target = "http://" + endpoint_.Host() + (head.target == "*" ? "" : head.target);
    head.Remove("proxy-authorization");
    if (const std::string& credentials = proxy->authorization; !credentials.empty()) {
      head.fields.emplace_back("Proxy-Authorization", credentials);
      // A proxy may quote the request, in an error page or for TRACE, with the padding escaped.
      const std::string word = credentials.substr(credentials.find(' ') + 1);
      if (!exchange.mask.Add(word.substr(0, word.find('=')))) exchange.mask.Add(credentials);
    }
  }
  upstream_.stream().Write(head.ToString());
  ++forwarded_;
  exchange.ExpectResponse();
  exchange.stage = Exchange::Stage::kForwarded;
  return Next::kGoOn;
}

// The body of a request that the gateway has answered itself is read and dropped.
HttpSession::Next HttpSession::ReadRequestBody() {
  Exchange& exchange = *exchange_;
  const bool forward = exchange.stage == Exchange::Stage::kForwarded;
  std::string_view input = from_client_;
  std::string out;
  ReadStep step = exchange.request_done ? ReadStep::kNeedMore : exchange.request.Next(input);
  for (; step == ReadStep::kBody; step = exchange.request.Next(input)) {
    if (!forward) continue;
    exchange.report.bytes_out += exchange.request.body().size();
    AppendPiece(out, exchange.request, exchange.request.body());
  }
  Consume(from_client_, input);
  if (step == ReadStep::kError || HasHeadField(exchange.request.trailers())) {
    if (!forward) return Next::kClose;
    exchange.report.refusal = Refusal::kMalformed;
    exchange.report.error =
        step == ReadStep::kError ? exchange.request.error() : "a trailer belongs in the head";
    if (exchange.response_begun) return Next::kAbort;
    upstream_.stream().Abort();
    Refuse();
    return Next::kClose;
  }
  if (step == ReadStep::kEnd) {
    exchange.request_done = true;
    out += Ending(exchange.request);
  }
  if (forward) upstream_.stream().Write(out);
  if (!client_.ended()) return Next::kGoOn;
  if (!exchange.request_done)
    return forward && !exchange.response_done ? Next::kAbort : Next::kClose;
  if (forward && from_client_.empty()) upstream_.stream().EndWriting();
  return Next::kGoOn;
}

HttpSession::Next HttpSession::ReadResponse() {
  Exchange& exchange = *exchange_;
  std::string_view input = from_upstream_;
  std::string out;
  out.reserve(input.size() + 64);
  Next next = Next::kGoOn;
  ReadStep step = ReadStep::kHead;
  while (next == Next::kGoOn && !exchange.response_done && step != ReadStep::kNeedMore &&
         step != ReadStep::kError) {
    HttpReader& response = *exchange.response;
    step = response.Next(input);
    if (step == ReadStep::kHead) next = OnResponseHead(out);
    if (step == ReadStep::kBody) {
      exchange.report.bytes_in += response.body().size();
      AppendPiece(out, response, exchange.mask.Feed(response.body()));
    }
    if (step == ReadStep::kEnd) {
      AppendPiece(out, response, exchange.mask.Finish());
      std::string ending = Ending(response);
      exchange.mask.Apply(ending);
      out += ending;
      exchange.response_done = true;
      if (!response.keeps_alive()) next = Next::kClose;
    }
  }
  client_.Write(out);
  Consume(from_upstream_, input);
  if (next == Next::kRelay) {
    client_.Write(std::exchange(from_upstream_, {}));
    upstream_.stream().Write(std::exchange(from_client_, {}));
  }
  if (next != Next::kGoOn) return next;
  const Stream& far = upstream_.stream();
  if (step != ReadStep::kError && !far.ended() && !far.failed()) return Next::kGoOn;
  if (exchange.response_done) return exchange.request_done ? Next::kGoOn : Next::kClose;
  return OnUpstreamGone();
}

HttpSession::Next HttpSession::OnResponseHead(std::string& out) {
  Exchange& exchange = *exchange_;
  const int status = exchange.response->head().status;
  if (status == 101 &&
      (exchange.request.head().Values("upgrade").empty() || !exchange.request_done)) {
    exchange.report.error = "the server switched protocols unasked";
    return Next::kAbort;
  }
  std::string text = exchange.response->head().ToString();
  exchange.mask.Apply(text);
  out += text;
  if (status / 100 == 1 && status != 101) {
    exchange.ExpectResponse();
    return Next::kGoOn;
  }
  exchange.report.status = status;
  exchange.response_begun = true;
  return status == 101 ? Next::kRelay : Next::kGoOn;
}

HttpSession::Next HttpSession::OnUpstreamGone() {
  Exchange& exchange = *exchange_;
  const Stream& far = upstream_.stream();
  const std::string& unreadable = exchange.response->error();
  if (exchange.response_begun && exchange.response->ends_at_close() && far.error().empty()) {
    client_.Write(exchange.mask.Finish());
    return Next::kClose;
  }
  exchange.report.error = !unreadable.empty()    ? "cannot read the reply: " + unreadable
                          : !far.error().empty() ? far.error()
                                                 : "the server closed the connection early";
  if (exchange.response_begun) return Next::kAbort;
  // A client retries by itself when a kept-alive connection closes without a reply.
  if (forwarded_ == 1 || !unreadable.empty())
    Answer(502, exchange.report.target + ": " + exchange.report.error);
  return Next::kClose;
}

HttpSession::Next HttpSession::Refuse() {
  const Report& report = exchange_->report;
  const std::string what = report.path.empty() ? "this request to " + report.target
                                               : report.method + " " + report.target + report.path;
  return Answer(report.refusal == Refusal::kMalformed ? 400 : 403,
                what + " is denied " + report.Why());
}

HttpSession::Next HttpSession::Answer(int status, const std::string& text) {
  Exchange& exchange = *exchange_;
  const HttpHead& request = exchange.request.head();
  // A client that waits for "100 Continue" will not send its body, so we cannot tell where the next
  // request starts.
  const bool keep = status == 403 && exchange.report.refusal != Refusal::kNameMismatch &&
                    !upstream_.failed() && exchange.request.keeps_alive() &&
                    request.version == 11 && request.Values("expect").empty();
  const std::string body = "cordon: " + Printable(text) + "\n";
  const HttpHead head{.status = status,
                      .reason = status == 403   ? "Forbidden"
                                : status == 400 ? "Bad Request"
                                                : "Bad Gateway",
                      .fields = {{"Content-Type", "text/plain; charset=utf-8"},
                                 {"X-Content-Type-Options", "nosniff"},
                                 {"Content-Length", std::to_string(body.size())},
                                 {"Connection", keep ? "keep-alive" : "close"}}};
  exchange.report.status = status;
  exchange.stage = Exchange::Stage::kAnswered;
  exchange.response_begun = exchange.response_done = true;
  // Report the refusal before the client gets it, whether or not the client then sends its body.
  Tell();
  client_.Write(head.ToString() + (request.method == "HEAD" ? "" : body));
  return keep ? Next::kGoOn : Next::kClose;
}

void HttpSession::Tick() {
  if (exchange_->stage == Exchange::Stage::kForwarded) {
    exchange_->stopwatch.ReportIfLasting(exchange_->report, exchange_->report.bytes_out,
                                         context_.monitor);
  }
}

std::optional<std::string> HttpSession::Recheck() {
  using Stage = Exchange::Stage;
  Exchange& exchange = *exchange_;
  if (exchange.stage == Stage::kHead || exchange.stage == Stage::kAnswered) return std::nullopt;
  const HttpHead& head = exchange.request.head();
  const NetworkDecision decision =
      DecideRequest(context_.rules, endpoint_, head.method, head.target);
  const bool asks = decision.action == Action::kAsk && decision.line != nullptr;
  if (exchange.stage != Stage::kForwarded) {
    if (exchange.stage != Stage::kAsking || !asks) Decide();
    return std::nullopt;
  }
  if (decision.action != Action::kDeny && (!asks || exchange.approved)) return std::nullopt;
  exchange.report.refusal = Refusal::kReload;
  return exchange.report.rule = decision.origin().ToString();
}

void HttpSession::Tell() {
  exchange_->report.duration_ms = exchange_->stopwatch.Elapsed().count();
  context_.monitor.Tell(exchange_->report);
}

void HttpSession::Finish() {
  using Stage = Exchange::Stage;
  Report& report = exchange_->report;
  const Stage stage = exchange_->stage;
  exchange_->question.reset();
  if (stage == Stage::kAsking) report.refusal = Refusal::kApproval;
  if (stage == Stage::kDecided) report.error = "the connection ended before the request was sent";
  if (stage != Stage::kHead && stage != Stage::kAnswered) Tell();
  exchange_ = std::make_unique<Exchange>();
}

bool HttpSession::HasUnsent() const { return exchange_->stage == Exchange::Stage::kDecided; }

}  // namespace cordon::enforcer
