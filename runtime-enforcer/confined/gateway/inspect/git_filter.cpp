#include "runtime-enforcer/confined/gateway/inspect/git_filter.h"

#include <algorithm>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/inspect/json_parts.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kLfsType = "application/vnd.git-lfs+json";

bool SpeaksLfs(const HttpHead& request) {
  return std::ranges::any_of(request.Values("accept"),
                             [](std::string_view type) { return type.starts_with(kLfsType); });
}

}  // namespace

void GitFilter::OnHead() {
  using enum GitRoute::Step;
  route_ = RouteGit(head().method, head().target);
  if (!route_.fault.empty()) return Reject(Refusal::kMalformed, route_.fault);
  link().report().operation = Reported({{route_.Kind(), route_.repository}});
  const bool reads_json = route_.step == kLfsBatch || route_.step == kLfsUnlock;
  const std::string type = reads_json ? kLfsType : route_.body_type;
  if (!type.empty() && !HasMediaType(head(), type))
    return Reject(Refusal::kMalformed, "its Content-Type is not " + type);
  if (reads_json) return;
  if (route_.step != kPush) return JudgeAs(route_.Kind());
  // The server gets the body as it was sent. One that does not decode gzip finds no packet at its
  // start, which would not hold for deflate.
  const std::string coding = ContentCoding(head());
  if (coding == "gzip" || coding == "x-gzip") {
    gzip_ = Decompressor::For(coding);
  } else if (!coding.empty()) {
    Reject(Refusal::kMalformed, "git compresses a request only with gzip");
  }
}

void GitFilter::OnBody(std::string_view piece) {
  if (route_.step == GitRoute::Step::kPush) return ReadCommands(piece);
  if (body().size() > kMaxLfsRequestBytes)
    Reject(Refusal::kLimit,
           "it is longer than " + std::to_string(kMaxLfsRequestBytes >> 20) + " MiB");
}

void GitFilter::ReadCommands(std::string_view piece) {
  do {
    const std::optional<std::string_view> plain = gzip_ ? gzip_->Next(piece) : piece;
    if (!plain) return Reject(Refusal::kMalformed, "its gzip is damaged");
    if (plain->empty()) break;
    push_bytes_ += plain->size();
    push_.Feed(*plain);
  } while (gzip_ && !push_.done() && push_.fault().empty());
  if (!push_.fault().empty()) return Reject(Refusal::kMalformed, push_.fault());
  if (!push_.done()) {
    // The commands take memory too, and gzip can hold many in little, or none in much.
    if (body().size() > 2 * kMaxPushCommandBytes || !Hold(body().size() + push_bytes_))
      Reject(Refusal::kLimit, "its commands are too long");
    return;
  }
  if (push_.updates().empty()) {
    if (push_bytes_ > PacketLine("").size() || gzip_)
      Reject(Refusal::kMalformed, "it has no command");
    return;
  }
  std::vector<Deed> deeds;
  deeds.reserve(push_.updates().size());
  for (const auto& [ref, deletes] : push_.updates())
    deeds.push_back(
        {{deletes ? Operation::Kind::kDelete : Operation::Kind::kPush, route_.repository, ref}});
  Judge(std::move(deeds));
}

void GitFilter::OnEnd() {
  if (route_.step == GitRoute::Step::kPush) {
    if (!push_.done() || !push_.updates().empty())
      return Reject(Refusal::kMalformed, "it ends before its commands do");
    route_.step = GitRoute::Step::kBeforePush;
    return JudgeAs(Operation::Kind::kPush);
  }
  if (!DecodeBody(kMaxLfsRequestBytes)) return;
  LfsRequest request = ReadLfsRequest(route_.step, body());
  if (!request.fault.empty()) return Reject(Refusal::kMalformed, request.fault);
  objects_ = std::move(request.objects);
  JudgeAs(request.kind);
}

void GitFilter::JudgeAs(Operation::Kind kind) { Judge({{{kind, route_.repository}}}); }

NetworkDecision GitFilter::Decide(const Operation& operation) const {
  using enum GitRoute::Step;
  if (!operation.name.empty()) return JudgingFilter::Decide(operation);
  const auto any = [&](Operation::Kind kind) {
    return DecideAnyOperation(link().context().rules, link().endpoint(), kind, operation.path);
  };
  NetworkDecision decision = any(operation.kind);
  if (route_.step == kBeforePush || route_.step == kLfsListLocks) {
    const NetworkDecision other =
        any(route_.step == kBeforePush ? Operation::Kind::kDelete : Operation::Kind::kPush);
    if (other.action < decision.action) decision = other;
  }
  // An approver is asked once the refs are known.
  if (decision.action == Action::kAsk &&
      (route_.step == kBeforePush ||
       state().approved.Has(ApprovalKey(operation.kind, route_.object))))
    decision.action = Action::kAllow;
  return decision;
}

// A fetch takes several requests on one connection. An LFS batch names the objects that follow, on
// any connection.
std::string GitFilter::ApprovalKey(Operation::Kind kind, const std::string& object) const {
  const Report& report = link().report();
  return llvm::join_items(
      " ", report.target, OperationName(kind), route_.repository,
      route_.step == GitRoute::Step::kFetch ? std::to_string(report.connection) : object);
}

void GitFilter::OnApproved() {
  const Operation::Kind kind = deeds().front().operation.kind;
  if (route_.step == GitRoute::Step::kFetch) state().approved.Add(ApprovalKey(kind, ""));
  for (const std::string& object : objects_) state().approved.Add(ApprovalKey(kind, object));
}

void GitFilter::SendRefusal() {
  const Report& report = link().report();
  if (route_.step != GitRoute::Step::kPush) {
    if (!SpeaksLfs(head())) return link().Refuse();
    return link().Answer(
        {.status = 403, .reason = "Forbidden", .fields = {{"Content-Type", kLfsType}}},
        "{\"message\":" + QuoteJson(report.Denial()) + "}\n", FilterLink::When::kNow);
  }
  const auto why = [&](size_t update) {
    Report own{.error = report.error, .operation = Reported(deeds()[update])};
    own.Take(Decide(deeds()[update].operation));
    return Printable(own.refusal ? "cordon: denied " + own.Why()
                                 : "cordon: the whole push is denied " + report.Why());
  };
  const std::optional<std::string> rejection =
      deeds().empty() ? std::nullopt : push_.Rejection(why);
  if (!rejection) return link().Refuse();
  // git reads no reply until it has sent its pack.
  link().Answer({.status = 200,
                 .reason = "OK",
                 .fields = {{"Content-Type", "application/x-git-receive-pack-result"}}},
                *rejection, FilterLink::When::kAfterRequestBody);
}

}  // namespace cordon::enforcer
