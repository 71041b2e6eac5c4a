// What each boundary accepts, and when.
#include <sys/socket.h>

#include <climits>

#include "runtime-enforcer/commands/calls/caller_protocol.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/protocols/call_checks.h"
#include "runtime-enforcer/protocols/gateway_protocol.h"
#include "runtime-enforcer/protocols/gvisor_checks.h"
#include "runtime-enforcer/protocols/link.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "runtime-enforcer/testing/messages.h"
#include "support/sha256.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using testing::ErrorText;
using testing::IsGarbled;
using testing::Vetted;

// A letter for each message: `y` if it reached the handler, and `-` if it was refused.
template <typename Variant, typename Table, typename State>
std::string Verdicts(const Table& table, State state, std::vector<Variant> messages) {
  std::string letters;
  for (Variant& message : messages) {
    const State before = state;
    bool handled = false;
    const std::string error = ErrorText(table.Dispatch(state, message, [&](auto& /*each*/) {
      handled = true;
      return llvm::Error::success();
    }));
    CHECK(error == (handled ? "" : table.violation()));
    CHECK((handled || state == before));
    letters += handled ? 'y' : '-';
  }
  return letters;
}

TEST_CASE("the gateway reports only between its start and its end") {
  using gateway::Done, gateway::Ready, gateway::Stage;
  const auto verdicts = [](Stage stage, std::vector<gateway::ToMonitor> messages) {
    return Verdicts(gateway::kFromGateway, stage, std::move(messages));
  };
  CHECK(verdicts(Stage::kStarting, {Report{}, gateway::Identify{}, Done{}, Ready{}, Ready{},
                                    gateway::Failed{}, Report{}}) == "---y---");
  CHECK(verdicts(Stage::kServing, {Report{}, gateway::Ask{}, Ready{}, Done{}}) == "yy--");
  CHECK(verdicts(Stage::kFinishing, {Report{}, Done{}, Report{}, Done{}}) == "yy--");
}

TEST_CASE("the gateway's texts are cut, and its numbers are checked") {
  using End = gateway::MonitorEnd;
  const Report report{.path = std::string(9000, 'x')};
  CHECK(Vetted<End>(report).path.size() == kMaxReportedBytes);
  CHECK(Vetted<End>(gateway::Ask{1, report}).report.path.size() == kMaxReportedBytes);
  CHECK(IsGarbled<End>(Report{.bytes_in = UINT64_MAX}));
  CHECK(IsGarbled<End>(Report{.refusal = static_cast<Refusal>(kRefusalNames.size())}));
  CHECK_FALSE(IsGarbled<End>(Report{.refusal = static_cast<Refusal>(kRefusalNames.size() - 1)}));
  CHECK(IsGarbled<End>(gateway::Ask{0}));
  CHECK(IsGarbled<End>(gateway::Withdraw{0}));
}

TEST_CASE("gVisor's init starts once, and says nothing after its last message") {
  using gvisor::Ended, gvisor::Failure, gvisor::Started, gvisor::Stop;
  const auto verdicts = [](std::vector<gvisor::ToMonitor> messages) {
    return Verdicts(gvisor::kFromInit, gvisor::Stage::kStarting, std::move(messages));
  };
  CHECK(verdicts({Stop{}, Ended{}, Started{}, Started{}, Stop{}, Ended{}, Stop{}, Failure{}}) ==
        "--y-yy--");
  CHECK(verdicts({Failure{}, Started{}, Failure{}}) == "y--");
}

TEST_CASE("gVisor's paths are cut, and its numbers are checked") {
  using End = gvisor::MonitorEnd;
  const gvisor::Stop stop = Vetted<End>(
      gvisor::Stop{.args = {UINT64_MAX}, .snapshots = {{1, std::string(9000, 'x'), 3, "/"}}});
  CHECK(stop.args[0] == UINT64_MAX);
  CHECK(stop.snapshots.at(0).bytes.size() == PATH_MAX);
  CHECK(IsGarbled<End>(gvisor::Stop{.pid = -1}));
  CHECK(IsGarbled<End>(gvisor::Stop{.snapshots = std::vector<gvisor::Snapshot>(4)}));
  CHECK(IsGarbled<End>(gvisor::Executed{.parent = -1}));
  CHECK(IsGarbled<End>(gvisor::Ended{.status = 100}));
  CHECK(IsGarbled<End>(gvisor::Ended{.input_offset = -1}));
}

TEST_CASE("a virtual machine's guest boots, starts and ends once, and speaks only for itself") {
  using vm::Booted, vm::Ended, vm::Failed, vm::Ready, vm::Reported;
  CHECK(Verdicts<vm::Packet>(vm::kFromGuest, vm::Relay::kOpen,
                             {Failed{}, vm::DiskFull{}, vm::Go{}, vm::Orders{}, vm::Answer{},
                              vm::Data{}, Ended{}, vm::Data{}, Ended{}}) == "-----yy--");
  CHECK(Verdicts<vm::Packet>(vm::kFromPorter, vm::Stage::kBooting,
                             {Ready{}, Reported{}, Booted{}, Booted{}, Ready{}, Ready{}, vm::Data{},
                              Reported{}, Ended{}, Reported{}, Ended{}, Failed{}}) ==
        "--y-y--yy--y");
}

TEST_CASE("a call server greets once, before all else") {
  using calls::Ended, calls::Greeting, calls::Output;
  CHECK(Verdicts<calls::ToMonitor>(
            calls::kFromServer, calls::Stage::kStarting,
            {Output{}, Ended{}, Greeting{}, Greeting{}, Output{}, Ended{}}) == "--y-yy");

  using End = calls::MonitorEnd;
  CHECK(IsGarbled<End>(Greeting{"cordon calls 1"}));
  CHECK(IsGarbled<End>(Output{.bytes = std::string(calls::kChunkBytes + 1, 'x')}));
  CHECK(IsGarbled<End>(Ended{1, Ended::How::kSignaled, 0}));
  CHECK(IsGarbled<End>(Ended{1, Ended::How::kSignaled, 200}));
  CHECK_FALSE(IsGarbled<End>(Ended{1, Ended::How::kExited, 200}));
}

TEST_CASE("a client says Hello first, and makes one request") {
  using control::Hello, control::Stop;
  CHECK(Verdicts<control::Request>(control::kFromClient, control::Stage::kNew,
                                   {Stop{}, Hello{}, Hello{}, control::List{}, Stop{}}) == "-y-y-");
  CHECK(Verdicts<caller::Request>(
            caller::kFromCaller, caller::Stage::kNew,
            {CallRequest{}, Hello{}, calls::Input{}, CallRequest{}, CallRequest{}}) == "-y-y-");
  CHECK(IsGarbled<control::MonitorEnd>(Hello{control::kVersion + 1}));
  CHECK(IsGarbled<caller::MonitorEnd>(Hello{control::kVersion + 1}));
  CHECK(IsGarbled<caller::MonitorEnd>(calls::Signal{1, 0}));
  CHECK(IsGarbled<caller::MonitorEnd>(caller::Transfers{{{.digest = "not hex"}}}));
  CHECK(IsGarbled<control::MonitorEnd>(control::Resolve{"id", Answer::kTimeout}));
}

// Every list and optional has an item, so that the digest covers the nested types too.
TEST_CASE("the messages between a client and a run change only with the protocol's version") {
  const HostRule rule{Action::kAsk,
                      {HostPattern::Kind::kIpv6, "fd00::", 8, {{1, 9}}},
                      true,
                      {{{Action::kDeny, "GET", "/a", {"p", 3}}}},
                      {"p", 2},
                      false,
                      {{Action::kAsk, Operation::Kind::kPush, "/r", "refs/a", {"p", 4}}},
                      {{Path::Base::kHome, "d"}},
                      5,
                      {{6, 7}}};
  const std::vector<control::Request> requests = {
      control::Hello{2, "u"},
      control::List{},
      control::Resolve{"i", Answer::kNo},
      control::Stop{},
      control::Describe{},
      control::Save{"n"},
      control::Recall{},
      control::Reload{{"n", "j", {{"a", "b", "c", "d"}}}, {rule}}};
  const std::vector<control::Reply> replies = {
      control::Refused{"r"},
      control::Done{"w"},
      control::Waiting{{{"a", "b", "c", "d", "e", "f", "g", "h", "i", 1, 2}}},
      control::Description{"a", "b", "c", {"d"}, {"e"}, {"f"}},
      snapshot::Summary{"a", "b", "c", "d", "e", "f", 1, 2, 3, 4, {"g"}, {"h"}},
      control::Recipe{{"a", {"b", {"c"}}, {"d"}, {"e"}},
                      {"f", {"g"}, {"h"}, "i", "j"},
                      Isolation::kGvisor,
                      {{"k", "l"}},
                      std::chrono::seconds(1),
                      "m",
                      2,
                      {{"n", "o"}},
                      "p",
                      "q"}};
  const std::vector<caller::Request> calls = {control::Hello{2, "u"},
                                              CallRequest{.command = {"a"},
                                                          .labels = {{"b", "c"}},
                                                          .time_limit = std::chrono::seconds(1),
                                                          .variables = {{"d", "e"}},
                                                          .terminal = calls::WindowSize{}},
                                              calls::Input{1, "i"},
                                              calls::Signal{1, 2},
                                              calls::Resize{},
                                              calls::Kill{},
                                              caller::Transfers{{{true, "p", 1, "d", 2}}}};
  const RunReport report{"a", 1,     true,  {audit::OutcomeKind::kAlert, 2, 3, "b"},
                         "c", {"d"}, {"e"}, {{"f", "g", "h", "i", "j", "k", "l", 4}},
                         5};
  const std::vector<caller::Reply> results = {control::Refused{"r"},
                                              calls::Output{1, calls::Output::Stream::kErrors, "o"},
                                              report,
                                              caller::Began{},
                                              calls::Taken{},
                                              control::Done{}};

  INFO("if a message has changed, raise control::kVersion and update both values here");
  CHECK(control::kVersion == 4);
  CHECK(Sha256Hex(Pack(requests, replies, calls, results)).substr(0, 16) == "d9557b88338bb2ed");
}

TEST_CASE(
    "a link passes messages on, and ends the run if its peer sends garbage or stops reading") {
  using End = Channel<bool, std::string>;
  SocketPair pair = MakeSocketPair();
  EventLoop loop;
  Link<End> link(End(std::move(pair.near), 16), 1 << 20, "a violation");
  std::vector<bool> heard;
  const auto hear = [&](bool message) {
    heard.push_back(message);
    return llvm::Error::success();
  };
  link.Attach(loop, hear, [] { return MakeError("closed"); });
  Channel<std::string, uint8_t> peer(std::move(pair.far), 1 << 20);
  peer.Send(1);

  SECTION("garbage") {
    peer.Send(2);
    CHECK(ErrorText(loop.RunOnce()) == "a violation");
  }
  SECTION("the end") {
    ::shutdown(peer.fd(), SHUT_WR);
    CHECK(ErrorText(loop.RunOnce()).empty());
    CHECK(ErrorText(loop.RunOnce()) == "closed");
  }
  SECTION("a slow reader") {
    const std::string text(900 << 10, 'x');
    CHECK(ErrorText(link.Post(text)).empty());
    std::optional<std::string> read;
    while (peer.Fill(), !(read = peer.Next())) testing::Must(loop.RunOnce(End::Duration(0)));
    CHECK((read == text));
    CHECK(ErrorText(link.Post(text)).empty());
    CHECK(ErrorText(link.Post(text)) == "a violation");
  }
  CHECK(heard == std::vector{true});
}

}  // namespace
}  // namespace cordon::enforcer
