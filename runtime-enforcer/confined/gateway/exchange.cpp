#include "runtime-enforcer/confined/gateway/exchange.h"

#include <algorithm>

#include "compiler/policy/network_path.h"
#include "runtime-enforcer/confined/gateway/budgets.h"
#include "runtime-enforcer/confined/gateway/exchange_link.h"
#include "runtime-enforcer/confined/gateway/filters.h"
#include "runtime-enforcer/confined/gateway/inspect/inspect_filter.h"
#include "runtime-enforcer/confined/gateway/own_reply.h"
#include "runtime-enforcer/confined/gateway/request_check.h"

namespace cordon::enforcer {
namespace {

using PartKind = HttpPart::Kind;

// Only an `ask` on an HTTP line is asked for a request. One on the host was answered when the
// connection was made.
bool AsksForRequest(const NetworkDecision& decision) {
  return decision.action == Action::kAsk && decision.line != nullptr;
}

void NoteGrpcStatus(const HttpHead& reply, Report& report) {
  for (const std::string_view status : reply.Values("grpc-status"))
    report.http.grpc_status = status.substr(0, 3);
}

}  // namespace

bool Exchange::Promise::Keeps(const HttpPart& part) {
  if (part.kind == PartKind::kHead) left = part.head.has_body ? part.head.ContentLength() : 0;
  if (!left) return true;
  if (part.kind == PartKind::kEnd) return *left == 0;
  if (part.kind != PartKind::kBody) return true;
  if (part.bytes.size() > *left) return false;
  *left -= part.bytes.size();
  return true;
}

Exchange::Exchange(const Route& route, Transport& transport)
    : route_(route),
      transport_(transport),
      report_{.kind = Report::Kind::kHttp,
              .target = route.connection.target,
              .rule = route.connection.rule,
              .owner = route.connection.owner,
              .connection = route.connection.connection,
              .tls = route.tls},
      inlet_([this](HttpPart part) { PassRequest(0, std::move(part)); }),
      outlet_([this](HttpPart part) { ToServer(std::move(part)); }) {
  inlet_.paused = outlet_.paused = true;
}

Exchange::~Exchange() = default;

void Exchange::FromClient(HttpPart part) {
  if (part.kind == PartKind::kHead) return Begin(std::move(part.head));
  if (part.kind == PartKind::kEnd) {
    request_done_ = true;
    if (answer_) return SendAnswer();
    if (HasHeadField(part.head.fields))
      return Refuse(Refusal::kMalformed, "a trailer belongs in the head");
  }
  if (!over_) inlet_.Offer(std::move(part));
}

void Exchange::FromServer(HttpPart part) {
  if (part.kind == PartKind::kBody) report_.bytes_in += part.bytes.size();
  PassReply(links_.size(), std::move(part));
}

void Exchange::Describe(const HttpHead& head) {
  head_ = head;
  report_.method = head.method;
  report_.http.version = head.version;
  // A whole URL could hold a password.
  if (head.target.starts_with('/') || head.target == "*")
    report_.path = head.target.substr(0, head.target.find_first_of("?#"));
}

void Exchange::Reject(const HttpHead& head, Refusal refusal, std::string why) {
  if (over_) return answer_ ? SendAnswer() : void();
  if (report_.method.empty()) Describe(head);
  Refuse(refusal, std::move(why));
}

void Exchange::Drop(const HttpHead& head, std::string why) {
  if (over_) return;
  if (report_.method.empty()) Describe(head);
  report_.refusal = Refusal::kMalformed;
  report_.error = std::move(why);
  GiveUp();
}

void Exchange::Begin(HttpHead head) {
  const bool ruled = FindHttpBlock(route_.context.rules, route_.endpoint) != nullptr;
  std::optional<RequestFault> fault = CheckRequest(head, route_.endpoint, ruled);
  Describe(head);
  if (fault) return Refuse(fault->refusal, std::move(fault->why));
  Decide();
  Advance();
}

void Exchange::Decide() {
  const NetworkRules& rules = route_.context.rules;
  const NetworkDecision decision =
      DecideRequest(rules, route_.endpoint, head_.method, head_.target);
  report_.Take(decision);
  question_.reset();
  if (FindHttpBlock(rules, route_.endpoint) != nullptr) {
    const size_t query = std::min(head_.target.find('?'), head_.target.size());
    if (const std::optional<std::string> path =
            NormalizeRequestPath(head_.target.substr(0, query))) {
      // A reload has brought a block, and the filters have the path as it was sent.
      if (!inlet_.paused && head_.target.compare(0, query, *path) != 0 && !report_.refusal)
        report_.refusal = Refusal::kReload;
      head_.target.replace(0, query, *path);
      report_.path = *path;
    }
  }
  if (report_.refusal && decision.inspect == NetworkDecision::Inspect::kGit)
    NameGitOperation(head_, report_);
  if (report_.refusal) return Refuse();
  if (!AsksForRequest(decision) || approved_) return;
  if (report_.path.size() > kMaxReportedBytes)
    return Refuse(Refusal::kLimit, "the path is too long to show to an approver");
  question_ = route_.context.monitor.Ask(report_, [this](bool allow) {
    question_.reset();
    approved_ = allow;
    allow ? transport_.Wake() : Refuse(Refusal::kApproval, "");
  });
}

void Exchange::StartFilters() {
  for (const FilterKind& kind : FilterKinds()) {
    auto link = std::make_unique<Link>(*this, links_.size());
    link->filter = kind.make(*link, head_);
    if (!link->filter) continue;
    inspected_ = inspected_ || kind.judges;
    links_.push_back(std::move(link));
  }
  inlet_.paused = false;
  PassRequest(0, HttpPart::Head(head_));
}

bool Exchange::LacksFilter() {
  Link trial(*this, links_.size());
  return !inspected_ && std::ranges::any_of(FilterKinds(), [&](const FilterKind& kind) {
    return kind.judges && kind.make(trial, head_) != nullptr;
  });
}

void Exchange::Advance() {
  if (!over_ && !question_) {
    if (inlet_.paused) StartFilters();
    inlet_.Drain();
    for (const std::unique_ptr<Link>& link : links_) link->Advance();
    if (waits_for_server()) OpenServer();
    outlet_.Drain();
  }
  // Whoever holds the head back is waiting for the body.
  if (awaits_continue() && (answer_ || (!over_ && head_held_ && wants_request())))
    ToClient(HttpPart::Head({.status = 100, .reason = "Continue"}));
}

void Exchange::OpenServer() {
  const Transport::Server server = transport_.OpenServer();
  if (server == Transport::Server::kReady) outlet_.paused = false;
  if (server != Transport::Server::kFailed) return;
  const Report& connection = route_.connection;
  report_.refusal = connection.refusal;
  report_.address = connection.address;
  report_.error = connection.error;
  if (report_.refusal) report_.rule = connection.rule;
  Refuse();
}

bool Exchange::wants_request() const {
  return over_ || (inlet_.open() && (head_held_ || outlet_.open()) &&
                   std::ranges::all_of(links_, [](auto& link) { return link->requests.open(); }));
}

bool Exchange::wants_reply() const {
  return over_ || std::ranges::all_of(links_, [](auto& link) { return link->replies.open(); });
}

bool Exchange::has_unsent() const {
  return !over_ && !sent_whole_ && !question_ &&
         std::ranges::none_of(links_, [](auto& link) { return link->question != nullptr; });
}

bool Exchange::awaits_continue() const {
  return !continued_ && !request_done_ && !reply_begun_ && head_.has_body &&
         head_.Lists("expect", "100-continue");
}

void Exchange::PassRequest(size_t link, HttpPart part) {
  if (over_) return;
  transport_.Wake();
  if (link < links_.size()) return links_[link]->requests.Offer(std::move(part));
  head_held_ = false;
  outlet_.Offer(std::move(part));
}

void Exchange::PassReply(size_t links_left, HttpPart part) {
  if (over_) return;
  if (links_left > 0) return links_[links_left - 1]->replies.Offer(std::move(part));
  if (reply_promise_.Keeps(part)) return ToClient(std::move(part));
  report_.error = "the reply's length differs from its Content-Length";
  Abort();
}

void Exchange::ToServer(HttpPart part) {
  if (over_) return;
  if (!request_promise_.Keeps(part))
    return Refuse(Refusal::kMalformed, "the body's length differs from its Content-Length");
  if (!PayForPart(route_.context.rules, route_.endpoint, part, report_))
    return inspected_ ? links_.front()->filter->SendRefusal() : Refuse();
  if (part.kind == PartKind::kBody) report_.bytes_out += part.bytes.size();
  sent_ = true;
  sent_whole_ = sent_whole_ || part.kind == PartKind::kEnd;
  transport_.ToServer(std::move(part));
}

void Exchange::ToClient(HttpPart part) {
  if (part.head.status == 100 && std::exchange(continued_, true)) return;
  const PartKind kind = part.kind;
  if (kind == PartKind::kHead) report_.status = part.head.status;
  NoteGrpcStatus(part.head, report_);
  transport_.ToClient(std::move(part));
  reply_begun_ = reply_begun_ || kind == PartKind::kHead;
  reply_done_ = reply_done_ || kind == PartKind::kEnd;
  transport_.Wake();
}

void Exchange::Fail(std::string error) {
  if (over_) return;
  report_.error = std::move(error);
  Refuse();
}

void Exchange::Refuse(Refusal refusal, std::string why) {
  if (over_) return;
  report_.refusal = refusal;
  report_.error = std::move(why);
  Refuse();
}

void Exchange::Refuse() {
  if (over_) return;
  if (reply_begun_ && !reply_done_ && IsGrpcCall(head_) && !reply_promise_.left) {
    HttpPart end = HttpPart::End(GrpcStatus(report_));
    NoteGrpcStatus(end.head, report_);
    GiveUp();
    return ToClient(std::move(end));
  }
  OwnReply reply = Explain(head_, report_);
  if (report_.refusal == Refusal::kRate) {
    reply.head.Set("Retry-After",
                   std::to_string(SecondsToWait(route_.context.rules, route_.endpoint)));
  }
  Answer(std::move(reply.head), std::move(reply.body), When::kNow);
}

void Exchange::Answer(HttpHead head, std::string body, When when) {
  if (over_) return;
  if (reply_begun_) return Abort();
  report_.status = head.status;
  NoteGrpcStatus(head, report_);
  // It is reported before the client gets it, whether or not the client then sends its body.
  GiveUp();
  head.Set("Content-Length", std::to_string(body.size()));
  if (head_.method == "HEAD") body.clear();
  head.has_body = !body.empty();
  answer_.emplace(std::move(head), std::move(body));
  if (when == When::kNow || request_done_) SendAnswer();
}

void Exchange::SendAnswer() {
  auto [head, body] = *std::exchange(answer_, std::nullopt);
  ToClient(HttpPart::Head(std::move(head)));
  if (!body.empty()) ToClient(HttpPart::Body(body));
  ToClient(HttpPart::End({}));
}

void Exchange::Abort() {
  if (over_) return;
  GiveUp();
  transport_.ResetClient();
}

void Exchange::GiveUp() {
  Conclude();
  if (sent_) transport_.ResetServer();
  transport_.Wake();
}

void Exchange::Conclude() {
  over_ = true;
  question_.reset();
  for (const std::unique_ptr<Link>& link : links_) link->question.reset();
  if (!sent_) report_.secrets.clear();
  report_.duration_ms = stopwatch_.Elapsed().count();
  route_.context.monitor.Tell(report_);
}

void Exchange::Tick() {
  if (sent_ && !over_)
    stopwatch_.ReportIfLasting(report_, report_.bytes_out, route_.context.monitor);
}

bool Exchange::Recheck() {
  if (over_) return false;
  const NetworkDecision decision =
      DecideRequest(route_.context.rules, route_.endpoint, head_.method, head_.target);
  const bool unapproved = AsksForRequest(decision) && !approved_;
  if (!sent_ && !(question_ && unapproved)) Decide();
  if (over_ || inlet_.paused) return false;
  if ((sent_ && (decision.action == Action::kDeny || unapproved)) || LacksFilter()) {
    report_.rule = decision.origin().ToString();
    decision.lapse != nullptr ? Refuse(Refusal::kLapsed, decision.lapse->file)
                              : Refuse(Refusal::kReload, "");
  }
  for (const std::unique_ptr<Link>& link : links_) {
    if (!over_) link->filter->Recheck();
  }
  return over_ && sent_;
}

void Exchange::Finish() {
  if (over_) return;
  if (question_) report_.refusal = Refusal::kApproval;
  for (const std::unique_ptr<Link>& link : links_) {
    if (!link->question) continue;
    report_.refusal = Refusal::kApproval;
    report_.rule = link->asking_rule;
  }
  if (!sent_ && !report_.refusal && report_.error.empty())
    report_.error = "the connection ended before the request was sent";
  Conclude();
}

}  // namespace cordon::enforcer
