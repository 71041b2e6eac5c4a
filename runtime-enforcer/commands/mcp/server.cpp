// JSON-RPC, one message to a line. It speaks the revisions that open with `initialize`, and the one
// in which each request names its revision instead.
#include "runtime-enforcer/commands/mcp/server.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <list>

#include <nlohmann/json.hpp>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/mcp/id_finder.h"
#include "runtime-enforcer/commands/mcp/run_tool.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/run/reported_run.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"
#include "support/scope_exit.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxMessageBytes = 8 << 20;  // The largest arguments fit, however escaped.
constexpr int kMaxDepth = 100;
constexpr size_t kMaxCalls = 16;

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

// Cordon's own failures are for the operator to mend, who reads the client's log of this server.
void TellOperator(const std::string& message) {
  std::fprintf(stderr, "cordon: error: %s\n", message.c_str());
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
  Server(RunRequest request, const McpOptions& options)
      : request_(std::move(request)), options_(options) {}

  // Each run continues the last one's changes, so that a call sees what earlier calls wrote.
  llvm::Error FollowOverlays() {
    CORDON_ASSIGN(store_, audit::PrepareStore());
    if (request_.continues.empty()) return llvm::Error::success();
    CORDON_ASSIGN(holder_, overlay::FindKeptRun(store_, request_.continues));
    return llvm::Error::success();
  }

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
    while (reading_ || !calls_.empty()) {
      CORDON_TRY(loop_.RunOnce());
      if (hung_up) break;  // Nobody is left to answer.
      CORDON_TRY(AdvanceCalls());
      if (std::exchange(has_input, false)) CORDON_TRY(Read());
      if (!reading_) loop_.Unwatch(STDIN_FILENO);
      CORDON_TRY(StartWaitingCalls());
    }
    return llvm::Error::success();
  }

  // So that each record is written by the time that the server has gone.
  llvm::Error Close() {
    for (Pending& pending : calls_) {
      pending.call.Cancel();
      pending.cancelled = true;
    }
    while (!calls_.empty()) {
      CORDON_TRY(loop_.RunOnce());
      CORDON_TRY(AdvanceCalls());
    }
    CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find());
    if (!sandbox_.empty() && runs.IsRunning(sandbox_)) CORDON_TRY(runs.Stop(sandbox_));
    CORDON_TRY(FindChanges());
    if (!holder_.empty()) {
      std::fprintf(stderr, "cordon: to review what the calls wrote: cordon changes diff %s\n",
                   holder_.c_str());
    }
    return llvm::Error::success();
  }

 private:
  struct Pending {
    Request request;
    ToolCall call;
    std::string note;
    bool cancelled = false;
  };

  struct Waiting {
    Request request;
    ToolArguments arguments;
  };

  // Between two calls the user may have applied or discarded the changes, or continued them.
  llvm::Error FindChanges() {
    if (store_.empty()) return llvm::Error::success();
    // The last run has taken them over, unless it failed to start.
    for (const std::string& run : {last_run_, holder_}) {
      CORDON_ASSIGN(holder_, run.empty() ? std::string() : overlay::HolderOf(store_, run));
      if (!holder_.empty()) break;
    }
    request_.continues = holder_;
    return llvm::Error::success();
  }

  llvm::Error StartWaitingCalls() {
    // Only one run at a time can hold the changes.
    while (!waiting_.empty() && (store_.empty() || options_.keep_state || calls_.empty())) {
      Waiting next = std::move(waiting_.front());
      waiting_.pop_front();
      if (llvm::Error error = StartCall(next.request, std::move(next.arguments)))
        CORDON_TRY(next.request.Answer(ToolRefusal(llvm::toString(std::move(error)))));
    }
    return llvm::Error::success();
  }

  llvm::Error AdvanceCalls() {
    for (auto each = calls_.begin(); each != calls_.end();) {
      const std::optional<RunReport> report = each->call.Advance();
      if (!report) {
        ++each;
        continue;
      }
      const Pending done = std::move(*each);
      each = calls_.erase(each);
      if (!options_.keep_state) last_run_ = report->run;
      if (done.cancelled) continue;
      if (report->outcome.kind == audit::OutcomeKind::kError) TellOperator(report->outcome.message);
      CORDON_TRY(done.request.Answer(
          ToolResult(*report, done.call.output(), done.call.errors(), done.note)));
    }
    return llvm::Error::success();
  }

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
    const Json& cancelled = Member(params, "requestId");
    waiting_.remove_if([&](const Waiting& waiting) { return waiting.request.id == cancelled; });
    for (Pending& pending : calls_) {
      if (pending.request.id != cancelled) continue;
      pending.cancelled = true;
      pending.call.Cancel();
    }
    return llvm::Error::success();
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
    if (method == "tools/list") {
      const Json tool = DescribeRunTool(*request_.admitted.loaded.policy, options_);
      return request.AnswerUncached({{"tools", Json::array({tool})}});
    }
    if (method != "tools/call") return Refuse(id, kMethodNotFound, "Method not found");
    if (TextOf(Member(params, "name")) != kRunToolName)
      return Refuse(id, kInvalidParams, "the only tool is `run`");
    llvm::Error error = Enqueue(request, Member(params, "arguments"));
    if (error) return request.Answer(ToolRefusal(llvm::toString(std::move(error))));
    return StartWaitingCalls();
  }

  llvm::Error Enqueue(const Request& request, const Json& json) {
    CORDON_ASSIGN(ToolArguments arguments, ParseToolArguments(json, options_));
    if (calls_.size() + waiting_.size() >= kMaxCalls)
      return MakeError(std::to_string(kMaxCalls) + " calls are going on; wait for one to end");
    waiting_.push_back({request, std::move(arguments)});
    return llvm::Error::success();
  }

  llvm::Error StartCall(const Request& request, ToolArguments arguments) {
    CORDON_TRY(FindChanges());
    const std::vector<std::string> command = {"sh", "-c", "--", arguments.command};
    std::string note;
    if (options_.keep_state) {
      llvm::Expected<std::string> kept = KeepSandbox();
      if (!kept) {
        const std::string message = llvm::toString(kept.takeError());
        TellOperator(message);
        return MakeError(message);
      }
      note = std::move(*kept);
    }
    const ToolCall::Work work = [&](int server) -> llvm::Expected<RunReport> {
      if (options_.keep_state) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        return Call(sandbox_, {.command = command, .time_limit = arguments.time_limit});
      }
      request_.command = command;
      request_.services.push_back(MakeLeash(server, arguments.time_limit));
      RunReport report;
      CORDON_TRY(RunAndReport(std::move(request_), report).takeError());
      return report;
    };
    const auto on_cancel =
        options_.keep_state ? ToolCall::OnCancel::kKill : ToolCall::OnCancel::kTell;
    CORDON_ASSIGN(ToolCall call, ToolCall::Start(loop_, work, on_cancel, std::move(arguments.input),
                                                 options_.max_output_bytes));
    calls_.push_back({request, std::move(call), std::move(note)});
    return llvm::Error::success();
  }

  // Starts the sandbox unless it is running. Returns what the model must know of that.
  llvm::Expected<std::string> KeepSandbox() {
    CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find(LiveRuns::Which::kDetached));
    if (!sandbox_.empty() && runs.IsRunning(sandbox_)) return "";
    if (!self_) {
      self_.Reset(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
      if (!self_) return SysError("open", "a pidfd");
      request_.services.push_back(MakeLeash(self_.get(), std::nullopt));
    }
    CORDON_ASSIGN(std::string started, Detach(request_, options_.idle_limit));
    last_run_ = started;
    if (std::exchange(sandbox_, std::move(started)).empty()) return "";
    return "The earlier sandbox had ended, so this call ran in a new one, whose temporary folders "
           "started empty.\n";
  }

  RunRequest request_;
  const McpOptions& options_;
  std::string line_;  // Of one that is too long, only enough to tell.
  IdFinder finder_;
  EventLoop loop_;
  bool reading_ = true;
  std::list<Pending> calls_;
  std::list<Waiting> waiting_;
  std::string store_;  // Empty if the policy has no overlay.
  std::string last_run_;
  std::string holder_;   // The run that has the overlays' changes, if there are any.
  std::string sandbox_;  // The run that keeps the state.
  UniqueFd self_;        // Ends that run if this process is killed.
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
  const bool has_overlay = HasOverlay(*request.admitted.loaded.policy);
  CORDON_TRY(CheckContinuable(*request.admitted.loaded.policy, request.continues));
  Server server(std::move(request), options);
  if (has_overlay) CORDON_TRY(server.FollowOverlays());
  llvm::Error error = server.Serve();
  return llvm::joinErrors(std::move(error), server.Close());
}

}  // namespace cordon::enforcer
