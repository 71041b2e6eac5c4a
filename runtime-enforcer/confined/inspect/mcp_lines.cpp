#include "runtime-enforcer/confined/inspect/mcp_lines.h"

#include <algorithm>

#include "runtime-enforcer/protocols/mcp_relay_protocol.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxWaitingBytes = 64 << 20;

// Moves the bytes before the first line feed to `line`, and says whether there was one.
bool TakeUpToLineFeed(std::string_view& bytes, std::string& line) {
  const size_t end = bytes.find('\n');
  line += bytes.substr(0, end);
  bytes.remove_prefix(end == std::string_view::npos ? bytes.size() : end + 1);
  return end != std::string_view::npos;
}

}  // namespace

void McpLines::FromClient(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool whole = TakeUpToLineFeed(bytes, request_);
    if (!skipping_ && !whole && request_.size() <= kMaxMcpRequestBytes) return;
    std::string line = std::exchange(request_, {});
    if (!std::exchange(skipping_, !whole)) TakeRequest(std::move(line));
  }
}

void McpLines::ClientEnded() { TakeRequest(std::exchange(request_, {})); }

void McpLines::TakeRequest(std::string line) {
  if (line.find_first_not_of(" \t\r") == std::string::npos) return;
  McpRequest request = ReadMcpRequest(line);
  Report report{.kind = Report::Kind::kTool,
                .target = std::string(mcp_relay::kTarget),
                .rule = rules_.origin.ToString()};
  if (!request.fault.empty()) {
    report.refusal = line.size() > kMaxMcpRequestBytes ? Refusal::kLimit : Refusal::kMalformed;
    report.error = request.fault;
    return Refuse(request, std::move(report));
  }
  for (const McpMessage& message : request.messages) {
    const auto cancelled = std::ranges::find_if(held_, [&](const auto& entry) {
      return !message.cancels.empty() && !entry.second.request.is_batch &&
             entry.second.request.messages.front().id == message.cancels;
    });
    if (cancelled != held_.end()) Withdraw(cancelled->first);
  }
  // Python ends a line at a carriage return too, and could so find a message inside this one.
  std::ranges::replace(line, '\r', ' ');
  Ruling ruling = RuleOn(ToolCalls(request, "/"), report,
                         [this](const Operation& call) { return DecideTool(rules_, call.name); });
  if (ruling.refuses()) return Refuse(request, std::move(ruling.reports.front()));
  Proceed({std::move(line), std::move(request), std::move(ruling)});
}

void McpLines::Proceed(Held held) {
  if (held.ruling.questions.empty()) {
    for (Report& report : held.ruling.reports) {
      report.operation.arguments.clear();
      out_.to_monitor(std::move(report));
    }
    return out_.to_server(held.line + '\n');
  }
  Report question = held.ruling.questions.front();
  size_t waiting = held.line.size();
  for (const auto& [ticket, other] : held_) waiting += other.line.size();
  if (waiting > kMaxWaitingBytes) {
    question.refusal = Refusal::kLimit;
    question.error = "too many calls are waiting for an approver";
    return Refuse(held.request, std::move(question));
  }
  held_.emplace(++tickets_, std::move(held));
  out_.to_monitor(gateway::Ask{tickets_, std::move(question)});
}

void McpLines::OnAnswer(uint64_t ticket, bool allow) {
  const auto entry = held_.extract(ticket);
  if (!entry) return;
  Held& held = entry.mapped();
  std::vector<Report>& questions = held.ruling.questions;
  if (allow) {
    questions.erase(questions.begin());
    return Proceed(std::move(held));
  }
  questions.front().refusal = Refusal::kApproval;
  Refuse(held.request, std::move(questions.front()));
}

void McpLines::Withdraw(uint64_t ticket) {
  Report report = std::move(held_.extract(ticket).mapped().ruling.questions.front());
  report.refusal = Refusal::kApproval;
  out_.to_monitor(gateway::Withdraw{ticket});
  out_.to_monitor(std::move(report));
}

void McpLines::WithdrawQuestions() {
  while (!held_.empty()) Withdraw(held_.begin()->first);
}

void McpLines::Refuse(const McpRequest& request, Report report) {
  const std::string errors = McpRefusal(request, report) + '\n';
  out_.to_monitor(std::move(report));
  // JSON-RPC answers what it cannot read, but never a notification.
  if (request.AwaitsAnswer() || (!request.fault.empty() && !request.has_unknown_method))
    out_.to_client(errors);
}

bool McpLines::FromServer(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool whole = TakeUpToLineFeed(bytes, reply_);
    if (reply_.size() > kMaxMcpReplyBytes) return false;
    if (whole) TakeReply("\n");
  }
  return true;
}

void McpLines::ServerEnded() { TakeReply(""); }

void McpLines::TakeReply(std::string_view ending) {
  out_.to_client(HideTools(std::exchange(reply_, {}), [this](std::string_view tool) {
                   return DecideTool(rules_, tool).action != Action::kDeny;
                 }).append(ending));
}

}  // namespace cordon::enforcer
