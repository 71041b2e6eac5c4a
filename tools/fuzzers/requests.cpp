// What the gateway, a call server and a client send to the monitor.
#include "runtime-enforcer/commands/calls/caller_protocol.h"
#include "runtime-enforcer/protocols/call_checks.h"
#include "runtime-enforcer/protocols/gateway_protocol.h"
#include "runtime-enforcer/services/egress/network_log.h"
#include "tools/fuzzers/messages.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer;

// Whether there were messages, and the table accepted them all. `advance` makes the changes of
// state that the monitor would make before a message.
template <typename End, typename Table, typename State, typename Advance, typename Handle>
bool Converse(std::string_view bytes, const Table& table, State state, Advance advance,
              Handle handle) {
  auto messages = ReadMessages<End>(bytes);
  for (auto& message : messages) {
    advance(state, message);
    if (llvm::errorToBool(table.Dispatch(state, message, handle))) return false;
  }
  return !messages.empty();
}

llvm::Error CheckNetworkEvent(const audit::Event& event) {
  using audit::EventKind;
  CORDON_CHECK(event.kind == EventKind::kDns || event.kind == EventKind::kConnect ||
                   event.kind == EventKind::kHttp || event.kind == EventKind::kTool ||
                   event.kind == EventKind::kSecret,
               "the gateway can journal only network events");
  CORDON_CHECK(event.target.size() <= kMaxReportedBytes && event.pid.value_or(0) >= 0,
               "its texts and numbers are bounded");
  return llvm::Error::success();
}

bool RunReports(std::string_view bytes, const std::string& /*folder*/) {
  using gateway::Stage;
  NetworkLog log(CheckNetworkEvent);
  const auto advance = [](Stage& stage, const gateway::ToMonitor& message) {
    if (stage == Stage::kReady) stage = Stage::kServing;
    if (stage == Stage::kServing && std::holds_alternative<gateway::Done>(message))
      stage = Stage::kFinishing;
  };
  const auto handle = [&]<typename T>(const T& message) -> llvm::Error {
    if constexpr (std::is_same_v<T, Report>) return log.Record(message);
    if constexpr (std::is_same_v<T, gateway::Ask>) {
      const Report& report = message.report;
      const ApprovalRequest question = report.Question();
      CheckShown(question.Describe());
      CORDON_CHECK(IsUtf8(question.Json()), "the approver gets valid text");
    }
    return llvm::Error::success();
  };
  const bool accepted = Converse<gateway::MonitorEnd>(bytes, gateway::kFromGateway,
                                                      Stage::kStarting, advance, handle);
  llvm::cantFail(log.Flush());
  CheckShown(log.Summary());
  return accepted;
}

bool RunCalls(std::string_view bytes, const std::string& /*folder*/) {
  using calls::Stage;
  const auto advance = [](Stage& /*stage*/, const calls::ToMonitor& /*message*/) {};
  const auto handle = []<typename T>(const T& message) {
    if constexpr (std::is_same_v<T, calls::Output>)
      CORDON_CHECK(message.bytes.size() <= calls::kChunkBytes, "a chunk fits the window");
    if constexpr (std::is_same_v<T, calls::Ended>) {
      const RunReport report{.outcome = calls::OutcomeOf(message, "sh", "/tmp")};
      const audit::Outcome& outcome = report.outcome;
      CORDON_CHECK(outcome.status >= 0 && outcome.status <= UINT8_MAX, "it is an exit status");
      CORDON_CHECK(outcome.kind == audit::OutcomeKind::kExited || outcome.status != 0,
                   "only an exit counts as success");
      CheckShown(outcome.message);
    }
    return llvm::Error::success();
  };
  return Converse<calls::MonitorEnd>(bytes, calls::kFromServer, Stage::kStarting, advance, handle);
}

bool RunControl(std::string_view bytes, const std::string& /*folder*/) {
  bool greeted = false;
  const auto handle = [&]<typename T>(const T& message) -> llvm::Error {
    if constexpr (std::is_same_v<T, control::Hello>) greeted = message.version == control::kVersion;
    CORDON_CHECK(greeted, "only a client of this version is served");
    if constexpr (std::is_same_v<T, CallRequest>) return message.Check();
    return llvm::Error::success();
  };
  const auto keep = [](caller::Stage& /*stage*/, const caller::Request& /*message*/) {};
  if (Converse<caller::MonitorEnd>(bytes, caller::kFromCaller, caller::Stage::kNew, keep, handle)) {
    return true;
  }
  greeted = false;
  const auto stay = [](control::Stage& /*stage*/, const control::Request& /*message*/) {};
  return Converse<control::MonitorEnd>(bytes, control::kFromClient, control::Stage::kNew, stay,
                                       handle);
}

}  // namespace

Subject Reports() {
  const Report refused{.kind = Report::Kind::kHttp,
                       .refusal = Refusal::kNoLine,
                       .target = "a.example.com:443",
                       .owner = {2, "/bin/curl"},
                       .method = "GET",
                       .path = "/a*",
                       .secrets = {"KEY"}};
  std::vector<std::string> seeds;
  for (const gateway::ToMonitor& message : std::vector<gateway::ToMonitor>{
           refused, Report{.refusal = Refusal::kDefault, .target = "[::1]:22"},
           Report{.target = "10.0.0.1:80", .bytes_out = 9, .open = true}, gateway::Ask{1, refused},
           gateway::Withdraw{1}, gateway::Identify{2}, gateway::Reloaded{}, gateway::Synced{}}) {
    seeds.push_back(Conversation<gateway::ToMonitor>({gateway::Ready{}, message, gateway::Done{}}));
  }
  return {RunReports, seeds};
}

Subject Calls() {
  using How = calls::Ended::How;
  std::vector<std::string> seeds;
  for (const How how : {How::kExited, How::kSignaled, How::kNoFolder, How::kNoProgram}) {
    seeds.push_back(Conversation<calls::ToMonitor>(
        {calls::Greeting{}, calls::Taken{}, calls::Output{.bytes = "text"}, calls::Started{1},
         calls::Signalled{}, calls::Vacant{1}, calls::Ended{1, how, 2}}));
  }
  return {RunCalls, seeds};
}

Subject Control() {
  const control::Hello hello{.user = "user"};
  const HostRule rule{.pattern = {.host = "a.com"}, .http = {{{Action::kAllow, "GET", "/"}}}};
  const CallRequest call{{"sh", "-c"}, {{"key", "value"}}, std::chrono::seconds(1)};
  return {RunControl,
          {Conversation<control::Request>({hello, control::Resolve{"id", Answer::kOnce}}),
           Conversation<control::Request>({hello, control::Reload{{"p", "{}"}, {rule}}}),
           Conversation<caller::Request>({hello, call, calls::Input{1, "text"}, calls::Signal{1, 2},
                                          calls::Resize{}, caller::Transfers{{{.path = "/a"}}},
                                          calls::Kill{}})}};
}

}  // namespace cordon::fuzz
