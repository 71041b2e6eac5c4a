#include "runtime-enforcer/confined/gateway/inspect/mcp_filter.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/base64.h"
#include "compiler/policy/network_path.h"
#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::string_view kEventStreamType = "text/event-stream";
constexpr size_t kMaxMcpKeyBytes = 2048;
constexpr size_t kMaxUnreadRefusalBytes = 1 << 20;

bool MentionsEventStream(const HttpHead& head, std::string_view field) {
  return std::ranges::any_of(head.Values(field), [](llvm::StringRef value) {
    return value.lower().find(kEventStreamType) != std::string::npos;
  });
}

}  // namespace

bool McpFilter::IsAlsoPlain() {
  return DecideRequest(link().context().rules, link().endpoint(), head().method, head().target)
      .also_plain;
}

void McpFilter::OnHead() {
  path_ = tools_path_ = head().target.substr(0, head().target.find('?'));
  if (head().method == "POST" && !HasMediaType(head(), "application/json"))
    Reject(Refusal::kMalformed, "`tool` lines allow only MCP there, which is application/json");
}

void McpFilter::OnBody(std::string_view /*piece*/) {
  if (head().method != "POST") return Reject(Refusal::kMalformed, "in MCP only a POST has a body");
  if (body().size() <= kMaxMcpRequestBytes) return;
  request_ = ReadMcpRequest(body());
  Reject(Refusal::kLimit, request_.fault);
}

void McpFilter::OnEnd() {
  if (head().method != "POST") {
    const std::vector<std::string_view> sessions = head().Values("mcp-session-id");
    const bool is_mcp = head().method == "GET"
                            ? MentionsEventStream(head(), "accept")
                            : sessions.size() == 1 && state().sessions.Has(SessionKey(sessions[0]));
    plain_ = IsAlsoPlain();
    if (!is_mcp && !plain_) return Reject(Refusal::kNoLine, "");
    if (is_mcp) head().Set("Accept-Encoding", "identity");
    return Judge({});
  }
  if (!DecodeBody(kMaxMcpRequestBytes)) return;
  request_ = ReadMcpRequest(body());
  if (request_.fault.empty()) request_.fault = HeaderFault();
  if (!request_.fault.empty()) return Reject(Refusal::kMalformed, request_.fault);
  if (request_.ListsTools()) head().Set("Accept-Encoding", "identity");
  Judge(ToolCalls(request_, path_));
}

// A front end may route by these headers, and never read the body.
std::string McpFilter::HeaderFault() {
  for (const auto& [field, value] : head().fields) {
    std::string name = llvm::StringRef(field).lower();
    std::ranges::replace(name, '_', '-');
    for (const McpMessage& message : request_.messages) {
      const bool differs = name == "mcp-method"
                               ? value != message.method
                               : name == "mcp-name" && !message.tool.empty() &&
                                     (value != message.tool || value.starts_with("=?")) &&
                                     value != "=?base64?" + audit::Base64(message.tool) + "?=";
      if (differs) return "its header " + field + " differs from its body";
    }
  }
  return "";
}

void McpFilter::SendRefusal() {
  if (head().method != "POST" || !request_.AwaitsAnswer()) return link().Refuse();
  const std::string errors = McpRefusal(request_, link().report());
  const auto when = FilterLink::When::kAfterRequestBody;
  const auto stream = state().event_streams.find(StreamKey(head().target));
  if (stream == state().event_streams.end()) {
    // Not every client shows an error's message unless the status is 200.
    return link().Answer(
        {.status = 200, .reason = "OK", .fields = {{"Content-Type", "application/json"}}}, errors,
        when);
  }
  link().Answer({.status = 202, .reason = "Accepted"}, "", when);
  stream->second(errors);
}

void McpFilter::Recheck() {
  if (plain_ && !IsAlsoPlain()) return Reject(Refusal::kReload, "");
  JudgingFilter::Recheck();
}

std::string McpFilter::SessionKey(std::string_view id) const {
  return llvm::join_items(" ", link().endpoint().ToString(), path_, id);
}

// A server names the place for a client's messages with a URL that may be relative. The session is
// in its query, or else in its last segment.
std::string McpFilter::StreamKey(std::string_view url) const {
  const size_t query = url.find('?');
  const std::string_view session =
      url.substr(query != std::string_view::npos ? query : url.rfind('/') + 1);
  return llvm::join_items(" ", link().endpoint().ToString(), session.substr(0, kMaxMcpKeyBytes));
}

void McpFilter::ForgetStream() {
  if (!stream_key_.empty()) state().event_streams.erase(std::exchange(stream_key_, {}));
}

void McpFilter::ReplyHead(HttpHead reply) {
  const bool succeeded = reply.status / 100 == 2;
  const bool streams = MentionsEventStream(reply, "content-type");
  const bool gets = head().method == "GET";
  // Otherwise a `tool` line would let the workload read any page of the host.
  if (gets && !plain_ && succeeded && !streams) return Reject(Refusal::kNoLine, "");
  for (const std::string_view id : reply.Values("mcp-session-id")) {
    if (head().method == "POST" && id.size() <= kMaxMcpKeyBytes)
      state().sessions.Add(SessionKey(id));
  }
  // A GET can carry the answer to any request, since a client may resume a broken stream with it.
  edits_reply_ = succeeded && reply.has_body && (gets ? streams : request_.ListsTools());
  if (edits_reply_) {
    if (const std::string coding = ContentCoding(reply); !coding.empty()) {
      decompressor_ = Decompressor::For(coding);
      if (!decompressor_) return FailReply("its reply has the unknown coding " + coding);
    }
    reply.Remove("content-encoding");
    reply.Remove("content-length");
    if (streams) {
      events_.emplace(
          [this](std::string_view type, const std::string& data) { return EditEvent(type, data); });
    }
  }
  link().ReplyHead(std::move(reply));
}

void McpFilter::ReplyBody(std::string_view piece) {
  if (!edits_reply_) return link().ReplyBody(piece);
  if (!decompressor_) return void(TakeReply(piece));
  compressed_ += piece;
  Decompress();
}

void McpFilter::Decompress() {
  std::string_view rest = compressed_;
  while (!link().client_blocked()) {
    const std::optional<std::string_view> plain = decompressor_->Next(rest);
    if (!plain) return FailReply("its compressed reply is damaged");
    if (plain->empty()) return compressed_.clear();
    if (!TakeReply(*plain)) return;
  }
  compressed_ = std::string(rest);
  link().AwaitClient([this] { Decompress(); });
}

bool McpFilter::TakeReply(std::string_view piece) {
  if (!events_) {
    reply_ += piece;
  } else if (const std::string whole = events_->Feed(piece); !whole.empty()) {
    link().ReplyBody(whole);
  }
  const size_t held = events_ ? events_->held() : reply_.size();
  if (Hold(held) && held <= kMaxMcpReplyBytes) return true;
  FailReply("a message in its reply is too long to check for a list of tools");
  return false;
}

void McpFilter::ReplyEnd(HttpFields trailers) {
  ForgetStream();
  if (decompressor_ && !decompressor_->complete())
    return FailReply("its compressed reply is cut short");
  if (edits_reply_) {
    if (const std::string rest = events_ ? events_->Finish() : Hidden(reply_); !rest.empty())
      link().ReplyBody(rest);
  }
  link().ReplyEnd(std::move(trailers));
}

void McpFilter::FailReply(std::string why) {
  link().report().error = std::move(why);
  link().Refuse();
}

std::string McpFilter::EditEvent(std::string_view type, const std::string& data) {
  if (type != "endpoint" || head().method != "GET") return Hidden(data);
  llvm::StringRef path = llvm::StringRef(data).split('?').first;
  if (path.consume_front_insensitive("http://") || path.consume_front_insensitive("https://"))
    path = path.substr(path.find('/'));
  const std::string folder = path.empty() ? path_ : path_.substr(0, path_.rfind('/') + 1);
  const std::string calls_at = (StartsWith(path, "/") ? "" : folder) + path.str();
  // A `POST` line could let calls through there, so the client must not learn of the session.
  if (DecideRequest(link().context().rules, link().endpoint(), "POST", calls_at).inspect !=
      NetworkDecision::Inspect::kMcp) {
    Reject(Refusal::kMalformed,
           "the server takes its calls at " + calls_at + ", which no `at` of a `tool` line names");
    return "";
  }
  tools_path_ = NormalizeRequestPath(calls_at).value_or(path_);
  ForgetStream();
  const auto send = [this, unread = size_t{0}](std::string_view message) mutable {
    unread = link().client_blocked() ? unread + message.size() : 0;
    if (unread > kMaxUnreadRefusalBytes) return FailReply("the client does not read its events");
    link().ReplyBody(EventStream::Message(message));
  };
  if (state().event_streams.emplace(StreamKey(data), send).second) stream_key_ = StreamKey(data);
  return data;
}

std::string McpFilter::Hidden(std::string_view text) const {
  return HideTools(text, [this](std::string_view tool) {
    return Decide({Operation::Kind::kTool, tools_path_, std::string(tool)}).action != Action::kDeny;
  });
}

}  // namespace cordon::enforcer
