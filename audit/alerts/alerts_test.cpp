#include "audit/alerts/alarm.h"
#include "audit/alerts/message.h"
#include "audit/journal/json_reader.h"
#include "audit/store/sample_run.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

using enum EventVerdict;

Event Of(EventKind kind, const std::string& target, EventVerdict verdict = kAllow) {
  return {.kind = kind, .verdict = verdict, .target = target};
}

Event Sent(const std::string& target, int64_t bytes) {
  Event event = Of(EventKind::kConnect, target);
  event.details = {{"bytes_out", bytes}};
  return event;
}

// Returns what raised the alert, or "".
std::string Trigger(Alarm& alarm, const Event& event, std::chrono::milliseconds when = 0ms) {
  const std::optional<Event> alert = alarm.Observe(event, Alarm::Moment(when));
  alarm.Flush();
  return alert ? DetailText(*alert, "trigger") : "";
}

TEST_CASE("an alert needs its kind, its verdict and its target") {
  Alarm alarm({.kinds = {EventKind::kFile, EventKind::kConnect},
               .verdicts = {kDeny, kKill},
               .globs = {"*.pem", "*/.ssh/*", "\\*", "*.Example.com", "/w/**/.env"}},
              {});
  const auto [event, expected] = GENERATE(table<Event, bool>({
      {Of(EventKind::kFile, "/a/b.pem", kDeny), true},
      {Of(EventKind::kFile, "/home/u/.ssh/a\n\xff", kKill), true},
      {Of(EventKind::kFile, "*", kDeny), true},
      {Of(EventKind::kFile, "/w/.env", kDeny), true},
      {Of(EventKind::kFile, "/w/a/b/.env", kDeny), true},
      {Of(EventKind::kFile, "/w/a.env", kDeny), false},
      {Of(EventKind::kConnect, "API.example.com:443", kDeny), true},
      {Of(EventKind::kConnect, "example.com.test:443", kDeny), false},
      {Of(EventKind::kFile, "/a/b.pem", kAllow), false},
      {Of(EventKind::kExec, "/a/b.pem", kDeny), false},
      {Of(EventKind::kFile, "/a/b.pem.txt", kDeny), false},
      {Event{.kind = EventKind::kFile, .target = "/a/b.pem"}, false},
  }));
  CAPTURE(event.target);
  CHECK(Trigger(alarm, event) == (expected ? "match" : ""));
}

TEST_CASE("a rate is reached only within its window, and then counts anew") {
  Alarm alarm({.kinds = {EventKind::kSyscall}, .rate_count = 20, .rate_window = 10s}, {});
  for (int i = 0; i < 100; ++i) REQUIRE(Trigger(alarm, SampleEvent("drip"), i * 600ms).empty());
  // The events of a folded line count as spread over the time since the previous line.
  CHECK(Trigger(alarm, SampleEvent("drip", kDeny, 28), 128 * 600ms).empty());
  for (int i = 1; i <= 40; ++i) {
    REQUIRE(Trigger(alarm, SampleEvent("burst"), 100s + i * 1ms) == (i % 20 == 0 ? "rate" : ""));
  }
  CHECK(Trigger(alarm, SampleEvent("burst", kDeny, 28), 101s) == "rate");
}

TEST_CASE("an occurrence counts before its line is written, and not again then") {
  Alarm alarm({.kinds = {EventKind::kSyscall}, .rate_count = 3, .rate_window = 10s}, {});
  Event folded = SampleEvent("mount", kDeny, 0);
  folded.details.push_back({"foretold", std::string()});
  for (int i = 1; i <= 4; ++i) CHECK(Trigger(alarm, folded) == (i == 3 ? "rate" : ""));
  folded.count = 4;
  CHECK(Trigger(alarm, folded).empty());
}

TEST_CASE("a flood raises few alerts, and what is held back is counted") {
  Alarm alarm({.name = "all", .rule = "p:1", .kinds = {EventKind::kSyscall}}, {});
  size_t raised = 0;
  for (int i = 0; i < 500; ++i) raised += alarm.Observe(SampleEvent("same"), {}) ? 1 : 0;
  CHECK(raised == 1);
  for (int i = 0; i < 500; ++i) raised += alarm.Observe(SampleEvent(std::to_string(i)), {}) ? 1 : 0;
  CHECK(raised == Alarm::kMaxBurst);
  CHECK(DescribeAlert(alarm.Flush().value_or(Event{})) ==
        "alert all (p:1), 990 times; the last: deny syscall '499' by '/usr/bin/make'");
  CHECK(!alarm.Flush());
}

TEST_CASE("hostile bytes stay text in an alert") {
  Alarm alarm({.name = "all", .kinds = {EventKind::kFile}}, {});
  const std::string target = "/a\n\x1b[2J\"$(x)\xff";
  const Event alert = alarm.Observe(Of(EventKind::kFile, target), {}).value_or(Event{});
  const std::string message = AlertMessage({"ab", "agent", {{"k", "v"}}}, alert);
  CHECK((message + DescribeAlert(alert)).find_first_of("\n\x1b\xff") == std::string::npos);
  JsonParser parser;
  CHECK(parser.Parse(message).Bytes("cause_target") == target);
}

struct History {
  void Record(const std::vector<Event>& events, OutcomeKind outcome = OutcomeKind::kExited) const {
    const auto recorder = Must(Recorder::Begin(scratch.path(), start, clock));
    Must(recorder->Append(events));
    Must(recorder->Finish({.outcome = {outcome}}));
  }

  Alarm Next() const {
    return {{.on_new_host = true, .on_new_program = true, .on_more_bytes_out = true},
            Must(LoadBaseline({scratch.path()}, "agent"))};
  }

  Scratch scratch;
  RunStart start{.policy_name = "agent", .observed = {"exec", "network"}};
  std::function<Time()> clock = Now;
};

TEST_CASE_METHOD(History, "anomalies are against the policy's earlier runs") {
  Record({Of(EventKind::kExec, "/usr/bin/git"), Sent("a.example:443", 200000)});
  Next();
  Record({Of(EventKind::kDns, "denied.example", kDeny), Sent("b.example:443", 1000)});
  Record({Of(EventKind::kExec, "/usr/bin/nc")}, OutcomeKind::kAlert);
  Time day = Now();
  clock = [&day] { return day += 24h; };
  Record({Of(EventKind::kExec, "/usr/bin/overnight")});
  start.policy_name = "other";
  Record({Of(EventKind::kExec, "/usr/bin/curl"), Sent("c.example:443", 1 << 30)});
  Next();
  SECTION("from the cache") {}
  SECTION("without it") { fs::remove_all(scratch / "baselines"); }
  SECTION("with a damaged one") { scratch.Write("baselines/" + Sha256Hex("agent") + ".json", "{"); }

  Alarm alarm = Next();
  CHECK(Trigger(alarm, Of(EventKind::kExec, "/usr/bin/git")).empty());
  CHECK(Trigger(alarm, Of(EventKind::kExec, "/usr/bin/overnight")).empty());
  CHECK(Trigger(alarm, Of(EventKind::kExec, "/usr/bin/nc")) == "new-program");
  CHECK(Trigger(alarm, Of(EventKind::kExec, "/usr/bin/curl")) == "new-program");
  CHECK(Trigger(alarm, Of(EventKind::kExec, "/usr/bin/curl")).empty());
  CHECK(Trigger(alarm, Of(EventKind::kDns, "B.example.")).empty());
  CHECK(Trigger(alarm, Of(EventKind::kConnect, "denied.example:80", kDeny)).empty());
  CHECK(Trigger(alarm, Of(EventKind::kConnect, "denied.example:80")) == "new-host");
  CHECK(Trigger(alarm, Of(EventKind::kHttp, "c.example:443")) == "new-host");
  CHECK(Trigger(alarm, Sent("a.example:443", 1999999)).empty());
  CHECK(Trigger(alarm, Sent("a.example:443", 1)) == "more-bytes-out");
  CHECK(Trigger(alarm, Sent("a.example:443", 1 << 30)).empty());
}

TEST_CASE_METHOD(History, "a lasting connection's bytes count once, and a visitor is no host") {
  Record({Sent("a.example:443", 200000)});
  Alarm alarm = Next();
  Event lasting = Of(EventKind::kConnect, "a.example:443");
  for (const int64_t bytes : {1000000, 1500000}) {
    lasting.details = {{"connection", int64_t{1}}, {"open", true}, {"bytes_out_so_far", bytes}};
    CHECK(Trigger(alarm, lasting).empty());
  }
  lasting.details = {{"connection", int64_t{1}}, {"bytes_out", int64_t{1900000}}};
  CHECK(Trigger(alarm, lasting).empty());
  Event visitor = Sent("localhost:3000", 99999);
  visitor.details.push_back({"inbound", true});
  CHECK(Trigger(alarm, visitor).empty());
  CHECK(Trigger(alarm, Sent("a.example:443", 1)) == "more-bytes-out");
}

TEST_CASE_METHOD(History, "nothing is an anomaly until a run has observed its kind") {
  start.observed = {"exec"};
  const bool first = GENERATE(true, false);
  if (!first) Record({});
  Alarm alarm = Next();
  CHECK(Trigger(alarm, Sent("a.example:443", 1 << 30)).empty());
  CHECK(Trigger(alarm, Of(EventKind::kExec, "/usr/bin/git")) == (first ? "" : "new-program"));
}

}  // namespace
}  // namespace cordon::audit
