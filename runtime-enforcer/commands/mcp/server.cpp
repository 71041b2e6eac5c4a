// JSON-RPC, one message to a line. It speaks the revisions that open with `initialize`, and the one
// in which each request names its revision instead.
#include "runtime-enforcer/commands/mcp/server.h"

#include <algorithm>
#include <array>
#include <csignal>

#include <nlohmann/json.hpp>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/commands/mcp/id_finder.h"
#include "runtime-enforcer/commands/mcp/toolbox.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"
#include "support/scope_exit.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxMessageBytes = 8 << 20;  // `run`'s arguments fit, however escaped.
constexpr int kMaxDepth = 100;

constexpr std::array<std::string_view, 4> kHandshakeRevisions = {"2024-11-05", "2025-03-26",
                                                                 "2025-06-18", "2025-11-25"};
constexpr std::string_view kStatelessRevision = "2026-07-28";
constexpr const char* kRevisionKey = "io.modelcontextprotocol/protocolVersion";
constexpr const char* kCapabilitiesKey = "io.modelcontextprotocol/clientCapabilities";

constexpr int kParseError = -32700;
constexpr int kInvalidRequest = -32600;
constexpr int kMethodNotFound = -32601;
constexpr int kInvalidParams = -32602;
constexpr int kUnsupportedRevision = -32022;

// Null if there is none.
const Json& Member(const Json& object, const char* name) {
  static const Json kNull;
  const auto found = object.find(name);
  return found == object.end() ? kNull : *found;
}

std::string TextOf(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

bool IsId(const Json& value) { return value.is_string() || value.is_number(); }

Json Identity() { return {{"name", "cordon"}, {"version", CORDON_VERSION}}; }

llvm::Error Write(const Json& id, const char* part, Json content) {
  const Json message = {{"jsonrpc", "2.0"}, {"id", id}, {part, std::move(content)}};
  return WriteToCaller(STDOUT_FILENO,
                       message.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n",
                       "standard output");
}

llvm::Error Refuse(const Json& id, int code, const std::string& message) {
  return Write(id, "error", {{"code", code}, {"message", message}});
}

llvm::Error RefuseUnread(const IdFinder& finder, int code, const std::string& message) {
  const Json member = Json::parse("{" + finder.found() + "}", nullptr, /*allow_exceptions=*/false);
  const Json& id = Member(member, "id");
  return Refuse(IsId(id) ? id : Json(), code, message);
}

struct Request {
  llvm::Error Answer(Json result) const {
    if (is_stateless) {
      result["resultType"] = "complete";
      result["_meta"]["io.modelcontextprotocol/serverInfo"] = Identity();
    }
    return Write(id, "result", std::move(result));
  }

  llvm::Error AnswerUncached(Json result) const {
    if (is_stateless) result.update({{"cacheScope", "private"}, {"ttlMs", 0}});
    return Answer(std::move(result));
  }

  Json id;
  bool is_stateless = false;
};

class Server {
 public:
  Server(EventLoop& loop, Toolbox& tools) : loop_(loop), tools_(tools) {}

  llvm::Error Serve() {
    bool has_input = false;
    bool hung_up = false;
    const auto set = [](bool& flag) {
      return [&flag] {
        flag = true;
        return llvm::Error::success();
      };
    };
    loop_.Watch(STDIN_FILENO, POLLIN, set(has_input));
    loop_.Watch(STDOUT_FILENO, 0, set(hung_up));
    const ScopeExit unwatch([&] {
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) loop_.Unwatch(stream);
    });
    while (reading_ || tools_.is_busy()) {
      CORDON_TRY(loop_.RunOnce());
      if (hung_up) break;  // Nobody is left to answer.
      CORDON_TRY(tools_.Advance());
      if (std::exchange(has_input, false)) CORDON_TRY(Read());
      if (!reading_) loop_.Unwatch(STDIN_FILENO);
    }
    return llvm::Error::success();
  }

 private:
  llvm::Error Read() {
    std::array<char, 64 << 10> buffer;
    const ssize_t size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return llvm::Error::success();
    if (size < 0) return SysError("read", "standard input");
    reading_ = size > 0;
    std::string_view rest = reading_ ? std::string_view(buffer.data(), size) : "\n";
    while (!rest.empty()) {
      const size_t end = rest.find('\n');
      finder_.Feed(rest.substr(0, end));
      if (line_.size() <= kMaxMessageBytes) line_ += rest.substr(0, end);
      if (end == std::string_view::npos) break;
      rest.remove_prefix(end + 1);
      CORDON_TRY(OnLine(std::exchange(line_, {}), std::exchange(finder_, {})));
    }
    return llvm::Error::success();
  }

  llvm::Error OnLine(const std::string& line, const IdFinder& finder) {
    if (line.size() > kMaxMessageBytes)
      return RefuseUnread(finder, kInvalidRequest, "a message may have at most 8 MiB");
    if (line.find_first_not_of(" \t\r") == std::string::npos) return llvm::Error::success();
    bool too_deep = false;
    const auto keep = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      too_deep = too_deep || depth > kMaxDepth;
      return !too_deep;
    };
    const Json message = Json::parse(line, keep, /*allow_exceptions=*/false);
    if (too_deep) return RefuseUnread(finder, kParseError, "the message is nested too deeply");
    if (message.is_discarded())
      return RefuseUnread(finder, kParseError, "the line is not JSON in valid Unicode");

    const Json& id = Member(message, "id");
    const Json& params = Member(message, "params");
    const std::string method = TextOf(Member(message, "method"));
    const bool has_id = IsId(id);
    if (message.contains("result") || message.contains("error")) return llvm::Error::success();
    if (Member(message, "jsonrpc") != "2.0" || method.empty() ||
        (message.contains("id") && !has_id))
      return Refuse(has_id ? id : Json(), kInvalidRequest, "expected one JSON-RPC 2.0 request");
    if (has_id) return OnRequest(id, method, params);
    if (method != "notifications/cancelled") return llvm::Error::success();
    tools_.Cancel(Member(params, "requestId"));
    return tools_.Advance();
  }

  llvm::Error OnRequest(const Json& id, const std::string& method, const Json& params) {
    const Json capabilities = {{"tools", Json::object()}};
    if (method == "initialize") {
      std::string revision = TextOf(Member(params, "protocolVersion"));
      if (std::ranges::count(kHandshakeRevisions, revision) == 0)
        revision = kHandshakeRevisions.back();
      return Request{id}.Answer({{"protocolVersion", revision},
                                 {"capabilities", capabilities},
                                 {"serverInfo", Identity()}});
    }
    const Json& meta = Member(params, "_meta");
    const std::string revision = TextOf(Member(meta, kRevisionKey));
    const Json supported = Json::array({kStatelessRevision});
    if (!revision.empty() && revision != kStatelessRevision) {
      return Write(id, "error",
                   {{"code", kUnsupportedRevision},
                    {"message", "Unsupported protocol version"},
                    {"data", {{"supported", supported}, {"requested", revision}}}});
    }
    const Request request{id, meta.contains(kRevisionKey) || meta.contains(kCapabilitiesKey) ||
                                  method == "server/discover"};
    if (request.is_stateless && (revision.empty() || !Member(meta, kCapabilitiesKey).is_object())) {
      return Refuse(id, kInvalidParams,
                    std::string("`_meta` must have the string `") + kRevisionKey +
                        "` and the object `" + kCapabilitiesKey + "`");
    }
    if (method == "server/discover")
      return request.AnswerUncached(
          {{"supportedVersions", supported}, {"capabilities", capabilities}});
    if (method == "ping") return request.Answer(Json::object());
    if (method == "tools/list") return request.AnswerUncached({{"tools", tools_.Describe()}});
    if (method != "tools/call") return Refuse(id, kMethodNotFound, "Method not found");
    const std::string name = TextOf(Member(params, "name"));
    if (const std::optional<std::string> reason = tools_.WhyNotOffered(name))
      return Refuse(id, kInvalidParams, *reason);
    return tools_.Call(id, name, Member(params, "arguments"),
                       [request](Json result) { return request.Answer(std::move(result)); });
  }

  EventLoop& loop_;
  Toolbox& tools_;
  std::string line_;  // Of one that is too long, only enough to tell.
  IdFinder finder_;
  bool reading_ = true;
};

// Now, and not at each call, where only the model would hear of it.
llvm::Error RefusePythonOnly(RunRequest& request) {
  const Policy& policy = *request.admitted.loaded.policy;
  if (TraitsOf(request.isolation.value_or(policy.isolation.value)).only_python)
    return MakeError("the tool runs a shell, which level language cannot hold; raise --isolation");
  Refusals refusals(request.accept_missing);
  if (!policy.python.empty()) {
    refusals.UnlessWaived(policy.python.front().origin,
                          "the tool runs a shell, which the Python guard cannot hold",
                          Feature::kPython);
  }
  return refusals.Take();
}

}  // namespace

llvm::Error ServeMcp(RunRequest request, const McpOptions& options) {
  CORDON_TRY(CheckStandardStreams());
  CORDON_TRY(RefusePythonOnly(request));
  if (options.keep_state) CORDON_TRY(CheckDetachable(request));
  ::signal(SIGPIPE, SIG_IGN);
  ::signal(SIGCHLD, SIG_DFL);  // A child's id must stay its own until it is waited for.
  CORDON_TRY(CheckContinuable(*request.admitted.loaded.policy, request.continues));
  EventLoop loop;
  Toolbox tools(loop, std::move(request), options);
  CORDON_TRY(tools.FollowOverlays());
  llvm::Error error = Server(loop, tools).Serve();
  return llvm::joinErrors(std::move(error), tools.Close());
}

}  // namespace cordon::enforcer
