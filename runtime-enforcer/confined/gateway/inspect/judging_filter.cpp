#include "runtime-enforcer/confined/gateway/inspect/judging_filter.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/decompressor.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxJudgedBytes = 256 << 20;  // For all exchanges together.

// The first question that no answer covers. Each answer covers one.
const Report* FirstUnapproved(const std::vector<Report>& questions, std::vector<Report> approved) {
  for (const Report& question : questions) {
    const auto answer = std::ranges::find(approved, question.operation, &Report::operation);
    if (answer == approved.end()) return &question;
    approved.erase(answer);
  }
  return nullptr;
}

}  // namespace

bool HasMediaType(const HttpHead& head, std::string_view type) {
  const std::vector<std::string_view> types = head.Values("content-type");
  if (types.size() != 1) return false;
  const auto [name, parameters] = llvm::StringRef(types[0]).split(';');
  const std::string rest = parameters.trim().lower();
  return name.trim().equals_insensitive(type) &&
         (rest.empty() || rest == "charset=utf-8" || rest == "charset=\"utf-8\"");
}

std::string ContentCoding(const HttpHead& head) {
  std::string coding;
  for (const llvm::StringRef value : head.Values("content-encoding"))
    coding += (coding.empty() ? "" : ", ") + value.lower();
  return coding == "identity" ? "" : coding;
}

InspectState& JudgingFilter::StateOf(FilterLink& link) { return link.context().inspect; }

void JudgingFilter::RequestHead(HttpHead head) {
  head_ = std::move(head);
  if (!head_.Values("upgrade").empty())
    return Reject(Refusal::kMalformed, "git and `tool` lines cannot judge what follows an upgrade");
  OnHead();
}

void JudgingFilter::RequestBody(std::string_view piece) {
  if (stage_ == Stage::kSent) return link().RequestBody(piece);
  if (stage_ != Stage::kReading) return;
  body_ += piece;
  if (!Hold(body_.size()))
    return Reject(Refusal::kLimit, "too many requests are being read at once");
  OnBody(piece);
}

void JudgingFilter::RequestEnd(HttpFields trailers) {
  if (stage_ == Stage::kSent) return link().RequestEnd(std::move(trailers));
  if (stage_ != Stage::kReading) return;
  // The trailers are dropped. A server might merge them into the head, which has been judged
  // without them.
  ended_ = true;
  OnEnd();
}

bool JudgingFilter::Hold(size_t bytes) {
  state_.held_bytes = state_.held_bytes - held_bytes_ + bytes;
  return std::exchange(held_bytes_, bytes) >= bytes || state_.held_bytes <= kMaxJudgedBytes;
}

bool JudgingFilter::DecodeBody(size_t max_bytes) {
  const std::string coding = ContentCoding(head_);
  if (coding.empty()) return true;
  const std::unique_ptr<Decompressor> decompressor = Decompressor::For(coding);
  std::optional<std::string> decoded =
      decompressor ? decompressor->Whole(body_, max_bytes) : std::nullopt;
  if (!decoded || !Hold(decoded->size())) {
    Reject(Refusal::kMalformed, "its body is not gzip, deflate or zstd that holds at most " +
                                    std::to_string(max_bytes >> 20) + " MiB");
    return false;
  }
  body_ = std::move(*decoded);
  head_.Remove("content-encoding");
  if (head_.ContentLength()) head_.Set("Content-Length", std::to_string(body_.size()));
  return true;
}

NetworkDecision JudgingFilter::Decide(const Operation& operation) const {
  return DecideOperation(link().context().rules, link().endpoint(), operation);
}

void JudgingFilter::Judge(std::vector<Deed> deeds) {
  deeds_ = std::move(deeds);
  Rule();
}

void JudgingFilter::Reject(Refusal refusal, std::string why) {
  link().report().refusal = refusal;
  link().report().error = std::move(why);
  stage_ = Stage::kRefused;
  SendRefusal();
}

void JudgingFilter::Adopt(const Report& report) {
  Report& own = link().report();
  own.operation = report.operation;
  own.operation.arguments.clear();
  own.rule = report.rule;
  own.quiet = report.quiet;
}

// It runs again after each answer and each reload.
void JudgingFilter::Rule() {
  const Ruling ruling =
      RuleOn(deeds_, link().report(), [this](const Operation& each) { return Decide(each); });
  const Report* const question = FirstUnapproved(ruling.questions, approved_);
  if (!ruling.refuses() && question == nullptr) {
    if (stage_ == Stage::kReading) Send(ruling);
    return;
  }
  if (stage_ == Stage::kAsking && !ruling.refuses()) return;
  const Report& report = ruling.refuses() ? ruling.reports.front() : *question;
  Adopt(report);
  if (stage_ == Stage::kSent)
    return Reject(report.refusal == Refusal::kLapsed ? Refusal::kLapsed : Refusal::kReload, "");
  if (report.refusal) return Reject(*report.refusal, report.error);
  stage_ = Stage::kAsking;
  link().Ask(report, [this, report](bool allow) {
    if (!allow) return Reject(Refusal::kApproval, "");
    approved_.push_back(report);
    OnApproved();
    stage_ = Stage::kReading;
    Rule();
  });
}

void JudgingFilter::Send(const Ruling& ruling) {
  stage_ = Stage::kSent;
  if (!ruling.reports.empty()) Adopt(ruling.reports.front());
  for (size_t i = 1; i < ruling.reports.size(); ++i)
    link().context().monitor.Tell(ruling.reports[i]);
  link().RequestHead(head_);
  if (!body_.empty()) link().RequestBody(std::exchange(body_, {}));
  Hold(0);
  if (ended_) link().RequestEnd({});
}

void JudgingFilter::Recheck() {
  if (stage_ == Stage::kAsking || stage_ == Stage::kSent) Rule();
}

}  // namespace cordon::enforcer
